"""The partitions that one replica owns: takes them over, processes their records in turn, and commits.

The service calls one method at a time.
"""

import asyncio
import time
from itertools import groupby
from operator import attrgetter

from kinestream.errors import BrokerError
from kinestream.records import ProducerRecord, RecordLike
from kinestream.runtime.kafka.assigned_partition import AssignedPartition, read_note
from kinestream.runtime.kafka.batch_producer import BatchProducer
from kinestream.runtime.kafka.checkpoints import Checkpoints, changed_streams
from kinestream.runtime.kafka.faust_consumer import Consumer
from kinestream.runtime.kafka.snapshots import Snapshots
from kinestream.runtime.model_reloader import ModelReloader
from kinestream.runtime.processor import Processor
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Partition
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import ELECTION_S, OffsetLookup, read_at
from kinestream_schemas.topics import state_topic

TURN_S = 0.025  # for one partition, before the others have theirs
# Once a stream is unheard for so long the cluster is probed, and an answer vouches for so long.
DOUBTED_S, TRUSTED_S = 0.4, 0.5
# Only a checkpoint lets a partition forget streams, so with this many unsaved, the work waits for one.
CROWD = 10_000
TOPIC, TOPIC_NAME = attrgetter("topic"), attrgetter("topic.name")


class Worker:
    def __init__(
        self,
        learner: ModelReloader,
        cluster: Cluster,
        consumer: Consumer,
        outbox: BatchProducer,
        states: BatchProducer,
        max_lag_s: float | None,
    ) -> None:
        self.shares: dict[int, AssignedPartition] = {}
        self._learner, self._cluster, self._consumer, self._outbox = learner, cluster, consumer, outbox
        self._input = learner.input.under(cluster.prefix)
        self._state_topic = state_topic(cluster.prefix, learner.service)
        self._max_lag_s = max_lag_s if learner.input.carries_images else None
        self._codec, self._surveyor = SnapshotCodec(learner.stage_type), OffsetLookup(cluster)
        self._checkpoints = Checkpoints(self._input, consumer, outbox, states)

    async def aclose(self) -> None:
        self._checkpoints.abandon()
        await self._surveyor.aclose()

    def lag(self) -> int:
        progress = self._consumer.progress
        return sum(progress[n].lag(share.partition.next_offset) for n, share in self.shares.items() if n in progress)

    async def take_over(self) -> None:
        numbers = [place.partition for place in self._consumer.assignment()]
        counts = self._outbox.partitions
        if numbers and max(numbers) >= counts[self._state_topic]:
            counts[self._state_topic] = len(
                (await self._surveyor.offset_range(self._state_topic, None, ELECTION_S)).ends
            )
            if max(numbers) >= counts[self._state_topic]:
                raise BrokerError(f"{self._input} has gained partitions; {self._state_topic} must match")
        commits = await self._consumer.committed(self._input, numbers) if numbers else {}
        firsts, ends = await self._surveyor.offset_range(self._input, numbers, ELECTION_S)
        shares = {}
        for number in numbers:
            offset, note = commits.get(number, (firsts[number], ""))
            start = offset if offset <= ends[number] else firsts[number]  # or the topic was made again
            base, mark = read_note(note)
            partition = Partition(number, next_offset=start, safe_offset=start)
            shares[number] = AssignedPartition(Snapshots(self._state_topic, self._codec, partition, base), mark)
        await asyncio.gather(*map(self._restore, shares.values()))
        self.shares = shares
        self._hold_back()

    def accept(self, fetched: dict[int, list[RecordLike]]) -> None:
        for number, records in fetched.items():
            if share := self.shares.get(number):
                share.inbox.append(records)
        self._hold_back()

    async def take_turns(self, processor: Processor) -> bool:
        """Partitions take turns, so that a flood in one does not hold up the rest. False if none had anything."""
        until, busy = time.monotonic() + TURN_S, [share for share in self.shares.values() if share.inbox]
        for share in sorted(busy, key=lambda share: share.served_at):
            await self._take_turn(processor, share)
            share.served_at = time.monotonic()
            if share.served_at > until:
                break
        self._hold_back()
        return bool(busy)

    async def _take_turn(self, processor: Processor, share: AssignedPartition) -> None:
        partition, outgoing, until = share.partition, list[ProducerRecord](), time.monotonic() + TURN_S
        while share.inbox and time.monotonic() < until:
            records = share.take()
            if records[0].offset != partition.next_offset:
                outgoing += await self._reach(processor, partition, records[0].offset)
            if share.suspicion.convicts:
                share.suspicion.step()
                await self._send(partition, [*outgoing, *processor.skip_poison_pill(partition, records[0])])
                await self.checkpoint()
                return
            if mark := share.suspicion.step():
                await self._send(partition, outgoing)
                await self.checkpoint({partition.number: mark})
                outgoing = []
            outgoing += processor.process(partition, self._fresh(share, records))
            partition.next_offset = records[-1].offset + 1
        await self._send(partition, outgoing)

    async def punctuate(self, processor: Processor) -> None:
        """Silence counts only up to a moment whose records have all been processed, and at which writes went through.

        When a follower dies, its leader answers readers as ever, but shows nothing new until that one is dropped.
        """
        checkpoints = self._checkpoints
        for number, share in self.shares.items():
            if progress := self._consumer.progress.get(number):
                partition, outgoing = share.partition, []
                if (
                    not (share.inbox or progress.lag(partition.next_offset))
                    and progress.position > partition.next_offset
                ):
                    outgoing = await self._reach(processor, partition, progress.position)
                partition.note_contact(progress.as_of)
                partition.start_grace_period(checkpoints.stalled_until)
                known_at = share.caught_up_at(progress)
                if partition.active:
                    known_at = min(known_at, checkpoints.confirmed_at + TRUSTED_S)
                await self._send(partition, outgoing + processor.punctuate(partition, known_at))
        if changed_streams(self.shares.values()) > CROWD:
            await self.checkpoint()
        elif due := checkpoints.due(self.shares.values()):
            await checkpoints.begin(due)
        elif any(share.partition.unheard_s(time.time()) > DOUBTED_S for share in self.shares.values()):
            checkpoints.probe(self.shares.values())

    async def checkpoint(self, marks: dict[int, int] | None = None) -> None:
        await self._checkpoints.begin(self.shares.values(), marks)
        await self._checkpoints.finish()

    async def _restore(self, share: AssignedPartition) -> None:
        await share.snapshots.restore(self._cluster)
        processor, partition = await self._learner.processor(), share.partition
        if offsets := processor.offsets_to_replay(partition):
            records = await read_at(self._cluster, self._input, partition.number, offsets)
            await asyncio.to_thread(processor.restore, partition, records)

    async def _reach(self, processor: Processor, partition: Partition, offset: int) -> list[ProducerRecord]:
        gone = await self._surveyor.expired(self._input, partition.number, range(partition.next_offset, offset))
        partition.next_offset = offset
        return [processor.letters.expired(partition.number, gone)] if gone else []

    def _fresh(self, share: AssignedPartition, records: list[RecordLike]) -> list[RecordLike]:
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

    async def _send(self, partition: Partition, outgoing: list[ProducerRecord]) -> None:
        for topic, records in groupby(sorted(outgoing, key=TOPIC_NAME), TOPIC):
            await self._outbox.send(topic.under(self._cluster.prefix), partition.number, records)
