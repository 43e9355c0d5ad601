"""Does a replica's work: restores its partitions, processes their records in turn, and decides when to checkpoint.

`KafkaService` calls one method at a time.
"""

import asyncio
import time
from itertools import groupby
from operator import attrgetter

from kinestream.errors import BrokerError
from kinestream.records import ProducerRecord, RecordLike
from kinestream.runtime.kafka.assigned_partition import AssignedPartition, parse_commit_metadata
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

TURN_S = 0.025  # One partition is processed for this long before the others have their turn.
PROBE_AFTER_S = 0.4  # Probe the cluster when a stream has sent nothing for this long.
PROBE_VALID_S = 0.5  # Trust a successful probe, or any other commit, for this long.
# Streams can be evicted only after a checkpoint, so when this many are unsaved the work waits for one.
MAX_UNSAVED_STREAMS = 10_000
TOPIC = attrgetter("topic")
TOPIC_NAME = attrgetter("topic.name")


class Worker:
    def __init__(
        self,
        reloader: ModelReloader,
        cluster: Cluster,
        consumer: Consumer,
        outputs: BatchProducer,
        states: BatchProducer,
        max_lag_s: float | None,
    ) -> None:
        self.assignment: dict[int, AssignedPartition] = {}
        self._reloader, self._cluster, self._consumer, self._outputs = reloader, cluster, consumer, outputs
        self._input = reloader.input.under(cluster.prefix)
        self._state_topic = state_topic(cluster.prefix, reloader.service)
        self._max_lag_s = max_lag_s if reloader.input.carries_images else None
        self._codec, self._offset_lookup = SnapshotCodec(reloader.stage_type), OffsetLookup(cluster)
        self._checkpoints = Checkpoints(self._input, consumer, outputs, states)

    async def aclose(self) -> None:
        self._checkpoints.abandon()
        await self._offset_lookup.aclose()

    def lag(self) -> int:
        progress = self._consumer.progress
        return sum(
            progress[n].lag(assigned.partition.next_offset) for n, assigned in self.assignment.items() if n in progress
        )

    async def take_over(self) -> None:
        """Restores every assigned partition from the group's last commit."""
        numbers = [tp.partition for tp in self._consumer.assignment()]
        counts = self._outputs.partitions
        if numbers and max(numbers) >= counts[self._state_topic]:
            _, state_ends = await self._offset_lookup.offset_range(self._state_topic, None, ELECTION_S)
            counts[self._state_topic] = len(state_ends)
            if max(numbers) >= counts[self._state_topic]:
                raise BrokerError(f"{self._input} has gained partitions; {self._state_topic} must match")
        commits = await self._consumer.committed(self._input, numbers) if numbers else {}
        firsts, ends = await self._offset_lookup.offset_range(self._input, numbers, ELECTION_S)
        assignment = {}
        for number in numbers:
            offset, metadata = commits.get(number, (firsts[number], ""))
            # An offset past the end belongs to a topic that has since been created again.
            start = offset if offset <= ends[number] else firsts[number]
            restore_offset, crash_count = parse_commit_metadata(metadata)
            partition = Partition(number, next_offset=start, safe_offset=start)
            snapshots = Snapshots(self._state_topic, self._codec, partition, restore_offset)
            assignment[number] = AssignedPartition(snapshots, crash_count)
        await asyncio.gather(*map(self._restore, assignment.values()))
        self.assignment = assignment
        self._apply_backpressure()

    def accept(self, fetched: dict[int, list[RecordLike]]) -> None:
        """Queues one fetch's records, by partition."""
        for number, records in fetched.items():
            if assigned := self.assignment.get(number):
                assigned.inbox.append(records)
        self._apply_backpressure()

    async def take_turns(self, processor: Processor) -> bool:
        """Serves the partitions in turn, so that a flood in one does not hold up the rest. False if all were empty."""
        until, busy = time.monotonic() + TURN_S, [assigned for assigned in self.assignment.values() if assigned.inbox]
        for assigned in sorted(busy, key=lambda assigned: assigned.served_at):
            await self._take_turn(processor, assigned)
            assigned.served_at = time.monotonic()
            if assigned.served_at > until:
                break
        self._apply_backpressure()
        return bool(busy)

    async def _take_turn(self, processor: Processor, assigned: AssignedPartition) -> None:
        partition, outgoing, until = assigned.partition, list[ProducerRecord](), time.monotonic() + TURN_S
        while assigned.inbox and time.monotonic() < until:
            records = assigned.take()
            if records[0].offset != partition.next_offset:
                outgoing += await self._pass_gap(processor, partition, records[0].offset)
            if assigned.poison_pills.should_skip:
                assigned.poison_pills.step()
                await self._send(partition, [*outgoing, *processor.skip_poison_pill(partition, records[0])])
                await self.checkpoint()
                return
            if crash_count := assigned.poison_pills.step():
                await self._send(partition, outgoing)
                await self.checkpoint({partition.number: crash_count})
                outgoing = []
            outgoing += processor.process(partition, self._without_stale_frames(assigned, records))
            partition.next_offset = records[-1].offset + 1
        await self._send(partition, outgoing)

    async def punctuate(self, processor: Processor) -> None:
        """Does the timer's work: flushes silent streams, and begins a checkpoint or a probe if one is due.

        Silence is counted only up to the partition's watermark, so a backlog is never taken for a silent sensor. It is
        also counted only up to the last successful commit. When a follower broker dies, its leader still answers
        fetches, but shows no new records until that follower is dropped.
        """
        checkpoints = self._checkpoints
        for number, assigned in self.assignment.items():
            if progress := self._consumer.progress.get(number):
                partition, outgoing = assigned.partition, []
                if (
                    not (assigned.inbox or progress.lag(partition.next_offset))
                    and progress.position > partition.next_offset
                ):
                    outgoing = await self._pass_gap(processor, partition, progress.position)
                partition.note_contact(progress.as_of)
                partition.start_grace_period(checkpoints.stalled_until)
                watermark = assigned.watermark(progress)
                if partition.active:
                    watermark = min(watermark, checkpoints.confirmed_at + PROBE_VALID_S)
                await self._send(partition, outgoing + processor.punctuate(partition, watermark))
        if changed_streams(self.assignment.values()) > MAX_UNSAVED_STREAMS:
            await self.checkpoint()
        elif due := checkpoints.due(self.assignment.values()):
            await checkpoints.begin(due)
        elif any(
            assigned.partition.longest_idle_s(time.time()) > PROBE_AFTER_S for assigned in self.assignment.values()
        ):
            checkpoints.probe(self.assignment.values())

    async def checkpoint(self, crash_counts: dict[int, int] | None = None) -> None:
        """Checkpoints every partition, and waits until that is done."""
        await self._checkpoints.begin(self.assignment.values(), crash_counts)
        await self._checkpoints.finish()

    async def _restore(self, assigned: AssignedPartition) -> None:
        await assigned.snapshots.restore(self._cluster)
        processor, partition = await self._reloader.processor(), assigned.partition
        if offsets := processor.offsets_to_replay(partition):
            records = await read_at(self._cluster, self._input, partition.number, offsets)
            await asyncio.to_thread(processor.restore, partition, records)

    async def _pass_gap(self, processor: Processor, partition: Partition, offset: int) -> list[ProducerRecord]:
        """Moves past a gap in the offsets. Returns a dead letter if the gap is records that expired unread."""
        gone = await self._offset_lookup.expired(self._input, partition.number, range(partition.next_offset, offset))
        partition.next_offset = offset
        return [processor.dead_letters.expired(partition.number, gone)] if gone else []

    def _without_stale_frames(self, assigned: AssignedPartition, records: list[RecordLike]) -> list[RecordLike]:
        """Drops the frames that are older than --max-lag, except one that ends a run.

        Only a service that is behind does so, so a camera whose clock is wrong loses no frames for that alone.
        """
        progress = self._consumer.progress.get(assigned.partition.number)
        if self._max_lag_s is None or not (progress and progress.lag(records[-1].offset + 1)):
            return records
        oldest_ms = 1000 * (time.time() - self._max_lag_s)
        fresh = [r for r in records if r.timestamp >= oldest_ms or dict(r.headers).get("end", b"false") != b"false"]
        self._reloader.metrics.skipped.inc(len(records) - len(fresh))
        return fresh

    def _apply_backpressure(self) -> None:
        self._consumer.set_paused({number for number, assigned in self.assignment.items() if assigned.is_full})

    async def _send(self, partition: Partition, outgoing: list[ProducerRecord]) -> None:
        for topic, records in groupby(sorted(outgoing, key=TOPIC_NAME), TOPIC):
            await self._outputs.send(topic.under(self._cluster.prefix), partition.number, records)
