"""Makes a replica's progress last.

Delivery is at least once. An input's offset is committed only after its outputs and its stream's snapshot are on the
broker, so a crash replays records and never loses them.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping

from kinestream.runtime.kafka.outbox import Outbox, Receipts
from kinestream.runtime.kafka.shares import Share
from kinestream.runtime.kafka.snapshots import Draft
from kinestream.runtime.kafka.transport import Consumer

# Each stream that changed costs a snapshot, so many wait for longer. So very many are a crowd that comes and goes,
# and only a checkpoint lets a partition forget them.
EVERY_S, STREAMS_A_SECOND, CROWD = (0.9, 5.0), 200, 10_000


class Checkpoints:
    """One is written at a time, while the work goes on. If one fails, so does every later call."""

    def __init__(self, topic: str, consumer: Consumer, outbox: Outbox) -> None:
        self._topic, self._consumer, self._outbox = topic, consumer, outbox
        self._writing: asyncio.Task[None] | None = None
        self._began = 0.0

    def is_due(self, shares: Iterable[Share]) -> bool:
        if self._writing:
            if not self._writing.done():
                return False
            self._writing.result()
        changed = sum(len(share.partition.changed) for share in shares)
        wait_s = 0 if changed > CROWD else min(changed / STREAMS_A_SECOND, EVERY_S[1])
        return time.monotonic() - self._began >= max(wait_s, EVERY_S[0])

    async def begin(self, shares: Mapping[int, Share], marks: Mapping[int, int] | None = None) -> None:
        """Takes the partitions as they are now. All their outputs so far must be in the outbox."""
        await self.finish()
        self._began = time.monotonic()
        cuts = [(share, share.partition.next_offset, share.snapshots.draft()) for share in shares.values()]
        self._writing = asyncio.create_task(self._write(self._outbox.take_receipts(), cuts, marks or {}))

    async def finish(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    def abandon(self) -> None:
        if self._writing:
            self._writing.cancel()

    async def _write(self, outputs: Receipts, cuts: list[tuple[Share, int, Draft]], marks: Mapping[int, int]) -> None:
        # 1. The outputs are on the broker.
        await asyncio.gather(*outputs)
        # 2. So are the states that produced them.
        await asyncio.gather(*(share.snapshots.save(draft, self._outbox) for share, _, draft in cuts if draft.records))
        # 3. Only now do the inputs count as read.
        commits = {share: (offset, share.note(marks.get(share.partition.number, 0))) for share, offset, _ in cuts}
        news = {share: commit for share, commit in commits.items() if commit != share.committed}
        offsets = {share.partition.number: commit for share, commit in commits.items()}
        if news and await self._consumer.commit_with_notes(self._topic, offsets):
            for share, commit in news.items():
                share.committed, share.partition.safe_offset = commit, commit[0]
