"""Makes a replica's progress last.

Delivery is at least once. An input's offset is committed only after its outputs and its stream's snapshot are on the
broker, so a crash replays records and never loses them.
"""

import asyncio
import time
from collections.abc import Collection, Mapping
from math import ceil
from operator import attrgetter

from kinestream.runtime.kafka.assigned_partition import AssignedPartition
from kinestream.runtime.kafka.batch_producer import BatchProducer, Receipts
from kinestream.runtime.kafka.faust_consumer import Consumer
from kinestream.runtime.kafka.snapshots import Draft
from kinestream.runtime.streams import OUTAGE_S

# Each stream that changed costs a snapshot, so many wait for longer.
EVERY_S, STREAMS_A_SECOND = (0.9, 5.0), 200
TURNS = 8
SAVED_AT = attrgetter("saved_at")


class Checkpoints:
    """One is written at a time, while the work goes on. If one fails, so does every later call."""

    def __init__(self, topic: str, consumer: Consumer, outputs: BatchProducer, states: BatchProducer) -> None:
        """States have a producer of their own, so that outputs never wait behind them."""
        self._topic, self._consumer, self._outputs, self._states = topic, consumer, outputs, states
        self._writing: asyncio.Task[None] | None = None
        self.confirmed_at = 0.0  # when the last commit that went through was begun, in epoch seconds
        self.stalled_until = 0.0  # and when the last that was slow ended

    def due(self, shares: Collection[AssignedPartition]) -> list[AssignedPartition]:
        """Partitions with many streams take turns, because nothing is processed while their states are taken."""
        if self._is_busy():
            return []
        changed, oldest = changed_streams(shares), sorted(shares, key=SAVED_AT)
        before = time.monotonic() - min(max(changed / STREAMS_A_SECOND, EVERY_S[0]), EVERY_S[1])
        if not oldest or oldest[0].saved_at > before:
            return []
        return oldest[: ceil(len(oldest) / TURNS)] if changed > STREAMS_A_SECOND else oldest

    async def begin(self, shares: Collection[AssignedPartition], marks: Mapping[int, int] | None = None) -> None:
        """Takes the partitions as they are now. All their outputs so far must be in the outbox."""
        await self.finish()
        for share in shares:
            share.saved_at = time.monotonic()
        cuts = [(share, share.partition.next_offset, share.snapshots.draft()) for share in shares]
        self._writing = asyncio.create_task(self._write(self._outputs.take_receipts(), cuts, marks or {}))

    def probe(self, shares: Collection[AssignedPartition]) -> None:
        """Commits again what was committed, to learn whether the cluster takes writes."""
        offsets = {share.partition.number: share.committed for share in shares if share.committed}
        if offsets and not self._is_busy():
            self._writing = asyncio.create_task(self._probe(offsets))

    async def finish(self) -> None:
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
        if committed := await self._consumer.commit_with_notes(self._topic, offsets):
            self.confirmed_at = began
        if time.time() - began > OUTAGE_S:
            self.stalled_until = time.time()
        return committed

    async def _write(
        self, outputs: Receipts, cuts: list[tuple[AssignedPartition, int, Draft]], marks: Mapping[int, int]
    ) -> None:
        began = time.time()
        # 1. The outputs are on the broker.
        await asyncio.gather(*outputs)
        # 2. So are the states that produced them.
        await asyncio.gather(*(share.snapshots.save(draft, self._states) for share, _, draft in cuts if draft.records))
        # 3. Only now do the inputs count as read.
        commits = {share: (offset, share.note(marks.get(share.partition.number, 0))) for share, offset, _ in cuts}
        news = {share: commit for share, commit in commits.items() if commit != share.committed}
        offsets = {share.partition.number: commit for share, commit in commits.items()}
        if news and await self._commit(offsets, began):
            for share, commit in news.items():
                share.committed, share.partition.safe_offset = commit, commit[0]


def changed_streams(shares: Collection[AssignedPartition]) -> int:
    return sum(len(share.partition.changed) for share in shares)
