"""The partitions that one replica owns: takes them over, processes their records in turn, and commits.

Delivery is at least once. An input's offset is committed only after its outputs and its stream's snapshot are on the
broker, so a crash replays records and never loses them. The service calls one method at a time.
"""

import asyncio
import time
from collections import defaultdict

from kinestream.errors import BrokerError
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.outbox import Outbox
from kinestream.runtime.kafka.reading import ELECTION_S, Surveyor, read_at
from kinestream.runtime.kafka.shares import Share, read_note
from kinestream.runtime.kafka.snapshots import SnapshotCodec, Snapshots
from kinestream.runtime.kafka.transport import Consumer
from kinestream.runtime.learner import Learner
from kinestream.runtime.processor import Processor
from kinestream.runtime.records import Outgoing, Record
from kinestream.runtime.streams import Partition
from kinestream_schemas.topics import FRAMES, state_topic

TURN_S = 0.025  # for one partition, before the others have theirs


class Worker:
    def __init__(
        self, learner: Learner, cluster: Cluster, consumer: Consumer, outbox: Outbox, max_lag_s: float | None
    ) -> None:
        self.shares: dict[int, Share] = {}
        self._learner, self._cluster, self._consumer, self._outbox = learner, cluster, consumer, outbox
        self._input = learner.stage_type.reads.under(cluster.prefix)
        self._state_topic = state_topic(cluster.prefix, learner.service)
        self._max_lag_s = max_lag_s if learner.stage_type.reads is FRAMES else None
        self._codec, self._surveyor = SnapshotCodec(learner.stage_type.state_type), Surveyor(cluster)
        self._committed: dict[int, tuple[int, str]] = {}

    async def aclose(self) -> None:
        await self._surveyor.aclose()

    def lag(self) -> int:
        progress = self._consumer.progress
        return sum(progress[n].lag(share.partition.next_offset) for n, share in self.shares.items() if n in progress)

    async def take_over(self) -> None:
        numbers = [place.partition for place in self._consumer.assignment()]
        if any(number >= self._outbox.partitions[self._state_topic] for number in numbers):
            raise BrokerError(f"{self._input} has gained partitions; {self._state_topic} must match")
        commits = await self._consumer.committed(self._input, numbers) if numbers else {}
        firsts, ends = await self._surveyor.extent(self._input, numbers, ELECTION_S)
        shares = {}
        for number in numbers:
            offset, note = commits.get(number, (firsts[number], ""))
            start = offset if offset <= ends[number] else firsts[number]  # or the topic was made again
            base, mark = read_note(note)
            partition = Partition(number, next_offset=start, safe_offset=start)
            shares[number] = Share(Snapshots(self._state_topic, self._codec, partition, base), mark)
        await asyncio.gather(*map(self._restore, shares.values()))
        self.shares, self._committed = shares, {}
        self._hold_back()

    def accept(self, partition: int, records: list[Record]) -> None:
        if share := self.shares.get(partition):
            share.inbox.append(records)
            self._hold_back()

    async def take_turn(self, processor: Processor, share: Share) -> None:
        partition, outgoing, until = share.partition, list[Outgoing](), time.monotonic() + TURN_S
        while share.inbox and time.monotonic() < until:
            records = share.take()
            outgoing += await self._reach(processor, partition, records[0].offset)
            if share.suspicion.convicts:
                share.suspicion.step()
                await self._send(partition, [*outgoing, processor.pass_over(partition, records[0])])
                await self.checkpoint()
                return
            if mark := share.suspicion.step():
                await self._send(partition, outgoing)
                await self.checkpoint({partition.number: mark})
                outgoing = []
            outgoing += processor.process(partition, self._fresh(share, records))
            partition.next_offset = records[-1].offset + 1
        self._hold_back()
        await self._send(partition, outgoing)

    async def tend(self, processor: Processor) -> None:
        """Silence counts only up to a moment all of whose records have been processed."""
        for number, share in self.shares.items():
            if progress := self._consumer.progress.get(number):
                partition, outgoing = share.partition, []
                if (
                    not (share.inbox or progress.lag(partition.next_offset))
                    and progress.position > partition.next_offset
                ):
                    outgoing = await self._reach(processor, partition, progress.position)
                partition.note_contact(progress.as_of)
                await self._send(partition, outgoing + processor.tend(partition, share.caught_up_at(progress)))

    async def checkpoint(self, marks: dict[int, int] | None = None) -> None:
        # 1. The outputs are on the broker.
        await self._outbox.flush()
        # 2. So are the states that produced them.
        for share in self.shares.values():
            await share.snapshots.save(self._outbox)
        # 3. Only now do the inputs count as read.
        offsets = {n: (s.partition.next_offset, s.note((marks or {}).get(n, 0))) for n, s in self.shares.items()}
        if offsets and offsets != self._committed and await self._consumer.commit_with_notes(self._input, offsets):
            self._committed = offsets
            for share in self.shares.values():
                share.partition.safe_offset = share.partition.next_offset

    async def _restore(self, share: Share) -> None:
        await share.snapshots.restore(self._cluster)
        processor, partition = await self._learner.processor(), share.partition
        if offsets := processor.tickets(partition):
            records = await read_at(self._cluster, self._input, partition.number, offsets)
            await asyncio.to_thread(processor.restore, partition, records)

    async def _reach(self, processor: Processor, partition: Partition, offset: int) -> list[Outgoing]:
        gone = await self._surveyor.expired(self._input, partition.number, range(partition.next_offset, offset))
        partition.next_offset = offset
        return [processor.letters.expired(partition.number, gone)] if gone else []

    def _fresh(self, share: Share, records: list[Record]) -> list[Record]:
        """Only a service that is behind skips frames, so a camera's wrong clock alone loses none."""
        progress = self._consumer.progress.get(share.partition.number)
        if self._max_lag_s is None or not (progress and progress.lag(records[-1].offset + 1)):
            return records
        oldest_ms = 1000 * (time.time() - self._max_lag_s)
        fresh = [r for r in records if r.timestamp >= oldest_ms or dict(r.headers).get("end", b"false") != b"false"]
        self._learner.metrics.skipped.inc(len(records) - len(fresh))
        return fresh

    def _hold_back(self) -> None:
        self._consumer.hold_back({number for number, share in self.shares.items() if share.is_full})

    async def _send(self, partition: Partition, outgoing: list[Outgoing]) -> None:
        by_topic = defaultdict(list)
        for record in outgoing:
            by_topic[record.topic].append(record[1:])
        for topic, records in by_topic.items():
            await self._outbox.send(topic.under(self._cluster.prefix), partition.number, records)
