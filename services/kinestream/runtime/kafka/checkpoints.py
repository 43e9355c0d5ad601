"""Checkpoints, which store a replica's progress so that another replica can carry on from it.

Delivery is at least once. An input's offset is committed only after its outputs and its stream's snapshot are on the
broker, so a crash replays records and never loses them.
"""

import asyncio
import time
from collections.abc import Collection, Mapping
from math import ceil
from operator import attrgetter
from typing import NamedTuple

from kinestream.runtime.kafka.assigned_partition import AssignedPartition
from kinestream.runtime.kafka.batch_producer import BatchProducer, DeliveryFutures
from kinestream.runtime.kafka.faust_consumer import Consumer
from kinestream.runtime.kafka.snapshots import PendingSnapshots
from kinestream.runtime.streams import OUTAGE_S

MIN_INTERVAL_S = 0.9  # A partition is checkpointed this often when few streams have changed.
MAX_INTERVAL_S = 5.0  # The longest interval, which bounds how much a crash replays.
SNAPSHOTS_PER_S = 200  # Between those bounds, the interval grows so as to write about this many snapshots a second.
# When many streams have changed, the partitions are checkpointed in this many groups, one after another.
PARTITION_GROUPS = 8
SAVED_AT = attrgetter("saved_at")


class _Cut(NamedTuple):
    """One partition as it was when a checkpoint began."""

    assigned: AssignedPartition
    next_offset: int
    pending: PendingSnapshots


class Checkpoints:
    """Writes one checkpoint at a time, in the background. After one has failed, every later call raises its error."""

    def __init__(self, topic: str, consumer: Consumer, outputs: BatchProducer, states: BatchProducer) -> None:
        """States have a producer of their own, so that outputs never wait behind them."""
        self._topic, self._consumer, self._outputs, self._states = topic, consumer, outputs, states
        self._writing: asyncio.Task[None] | None = None
        self.confirmed_at = 0.0  # When the last successful commit was begun, in epoch seconds.
        self.stalled_until = 0.0  # When the last commit that took longer than `OUTAGE_S` ended.

    def due(self, assignment: Collection[AssignedPartition]) -> list[AssignedPartition]:
        """The partitions to checkpoint now. If many streams changed it picks only some, as serializing takes time."""
        if self._is_busy():
            return []
        changed, oldest = changed_streams(assignment), sorted(assignment, key=SAVED_AT)
        before = time.monotonic() - min(max(changed / SNAPSHOTS_PER_S, MIN_INTERVAL_S), MAX_INTERVAL_S)
        if not oldest or oldest[0].saved_at > before:
            return []
        return oldest[: ceil(len(oldest) / PARTITION_GROUPS)] if changed > SNAPSHOTS_PER_S else oldest

    async def begin(
        self, assignment: Collection[AssignedPartition], crash_counts: Mapping[int, int] | None = None
    ) -> None:
        """Starts a checkpoint of the partitions as they are now. All their outputs so far must have been sent."""
        await self.finish()
        for assigned in assignment:
            assigned.saved_at = time.monotonic()
        cuts = [
            _Cut(assigned, assigned.partition.next_offset, assigned.snapshots.take_pending()) for assigned in assignment
        ]
        self._writing = asyncio.create_task(self._write(self._outputs.take_futures(), cuts, crash_counts or {}))

    def probe(self, assignment: Collection[AssignedPartition]) -> None:
        """Repeats the last commit, to learn whether the cluster is accepting writes."""
        offsets = {assigned.partition.number: assigned.committed for assigned in assignment if assigned.committed}
        if offsets and not self._is_busy():
            self._writing = asyncio.create_task(self._probe(offsets))

    async def finish(self) -> None:
        """Waits for the checkpoint that is under way."""
        if self._writing:
            await asyncio.shield(self._writing)

    def abandon(self) -> None:
        if self._writing:
            self._writing.cancel()

    def _is_busy(self) -> bool:
        if self._writing and self._writing.done():
            self._writing.result()
            self._writing = None
        return self._writing is not None

    async def _probe(self, offsets: Mapping[int, tuple[int, str]]) -> None:
        await self._commit(offsets, time.time())

    async def _commit(self, offsets: Mapping[int, tuple[int, str]], began: float) -> bool:
        if committed := await self._consumer.commit_with_metadata(self._topic, offsets):
            self.confirmed_at = began
        if time.time() - began > OUTAGE_S:
            self.stalled_until = time.time()
        return committed

    async def _write(self, outputs: DeliveryFutures, cuts: list[_Cut], crash_counts: Mapping[int, int]) -> None:
        began = time.time()
        # 1. The outputs are on the broker.
        await asyncio.gather(*outputs)
        # 2. So are the states that produced them.
        await asyncio.gather(
            *(assigned.snapshots.save(pending, self._states) for assigned, _, pending in cuts if pending.records)
        )
        # 3. Only now do the inputs count as read.
        commits = {
            assigned: (offset, assigned.commit_metadata(crash_counts.get(assigned.partition.number, 0)))
            for assigned, offset, _ in cuts
        }
        moved = {assigned: commit for assigned, commit in commits.items() if commit != assigned.committed}
        offsets = {assigned.partition.number: commit for assigned, commit in commits.items()}
        if moved and await self._commit(offsets, began):
            for assigned, commit in moved.items():
                assigned.committed, assigned.partition.safe_offset = commit, commit[0]


def changed_streams(assignment: Collection[AssignedPartition]) -> int:
    return sum(len(assigned.partition.changed) for assigned in assignment)
