"""Reads, changes and tidies the `library` topic for a client. `library/changelog.py` defines its records."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing

from kinestream.errors import KinestreamError
from kinestream.library.changelog import KeyAndValue, LibraryChangelog, change_records
from kinestream.library.library import Change, Library
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import read_to_end
from kinestream.transport.kafka.topics import bound_compaction_lag, check_settings
from kinestream_schemas.topics import LIBRARY

READ_TIMEOUT_S = 60.0  # Reading the whole topic may take this long before the broker counts as unreachable.
# Kafka keeps a tombstone for a day by default. A reader that was idle for long may have missed some, and starts again.
MAX_IDLE_S = 6 * 3600.0
TIDY_EVERY_S = 3600.0  # This is also how long a writer has between its parts and their commit.
ROLL_SEGMENT: KeyAndValue = (b"tidied", None)  # A tombstone for an unused key, which lets Kafka close a segment.

log = logging.getLogger(__name__)


class LibraryTopic:
    def __init__(
        self,
        cluster: Cluster,
        end_offset: Callable[[], Awaitable[int]],
        write: Callable[[Sequence[KeyAndValue]], Awaitable[None]],
    ) -> None:
        """`end_offset` asks the broker where the topic ends, and `write` returns once the broker has the records."""
        self._cluster, self._end_offset, self._write = cluster, end_offset, write
        self._name = LIBRARY.under(cluster.prefix)
        self._log, self._offset, self._read_at = LibraryChangelog(), 0, time.time()
        self._reading = asyncio.Lock()

    async def read(self) -> Library:
        end = await self._end_offset()
        with self._cluster.translating_errors():
            async with self._reading, asyncio.timeout(READ_TIMEOUT_S):
                was_made_again = end < self._offset and await self._end_offset() < self._offset
                if was_made_again or time.time() - self._read_at > MAX_IDLE_S:
                    self._log, self._offset = LibraryChangelog(), 0
                self._read_at = time.time()
                if end > self._offset:
                    async with aclosing(read_to_end(self._cluster, self._name, 0, self._offset)) as batches:
                        async for records, _ in batches:
                            for record in records:
                                self._log.read(record.key, record.value)
                                self._offset = record.offset + 1
                return self._log.library()

    async def apply(self, change: Change) -> None:
        await self.read()  # A library in a newer format is refused here, before anything is written.
        await check_settings(self._cluster, [self._name])
        parts, commit = change_records(change)
        await self._write(parts)
        await self._write([commit])
        await self.read()
        await self._write([(key, None) for key in self._log.obsolete_keys()])

    async def keep_tidy(self) -> None:
        """Sees to it that Kafka erases what is forgotten in a bounded time. This never returns.

        Kafka compacts only closed segments, and closes one only when a later record comes, so a record is written each
        round. Each round also writes the tombstones that a writer who died still owed, and those for parts that were
        already waiting for their commit a round ago.
        """
        waiting, is_configured = set[bytes](), False
        while True:
            try:
                await self.read()
                if not is_configured:
                    await bound_compaction_lag(self._cluster)
                    is_configured = True
                if self._offset:
                    abandoned, waiting = waiting & self._log.uncommitted_parts(), self._log.uncommitted_parts()
                    await self._write(
                        [*((key, None) for key in (*abandoned, *self._log.obsolete_keys())), ROLL_SEGMENT]
                    )
            except KinestreamError as error:
                log.warning("What was forgotten may stay on Kafka for longer: %s", error)
            await asyncio.sleep(TIDY_EVERY_S)
