"""A topic in memory."""

import asyncio
import logging
from collections import deque

from kinestream.records import PlainRecord, ProducerRecord, Record
from kinestream.transport.bus import Delivery

RECORD_OVERHEAD_BYTES = 400
BATCH_RECORDS = 1000

log = logging.getLogger(__name__)


class MemoryTopic:
    """One partition, which keeps the latest records that fit in so many bytes."""

    def __init__(self, capacity_bytes: int) -> None:
        self.end = 0
        self._records: deque[PlainRecord] = deque()
        self._room = capacity_bytes
        self._grew = asyncio.Event()

    @property
    def first(self) -> int:
        return self.end - len(self._records)

    def append(self, outgoing: list[ProducerRecord], now_ms: int) -> list[PlainRecord]:
        records = [PlainRecord(self.end + index, now_ms, *record[1:]) for index, record in enumerate(outgoing)]
        self._records += records
        self.end += len(records)
        self._room -= sum(map(_size, records))
        while self._room < 0:
            self._room += _size(self._records.popleft())
        self._grew.set()
        return records

    def expire(self, before_ms: int) -> None:
        while self._records and self._records[0].timestamp < before_ms:
            self._room += _size(self._records.popleft())

    def batch(self, start: int, stop: int) -> list[Record]:
        """The first few of those that are kept."""
        first = self.first
        start = max(start, first)
        return [self._records[offset - first] for offset in range(start, min(stop, self.end, start + BATCH_RECORDS))]

    async def holds(self, offset: int) -> None:
        """Waits until there is a record at this offset or after it."""
        while max(offset, self.first) >= self.end:
            self._grew.clear()
            await self._grew.wait()


class MemoryListener:
    """A place in a log. The members of a group share one."""

    has_repeats = True

    def __init__(self, source: MemoryTopic, from_start: bool) -> None:
        self._source, self._offset = source, source.first if from_start else source.end

    async def receive(self) -> Delivery:
        while max(self._offset, self._source.first) >= self._source.end:  # another member may have been quicker
            await self._source.holds(self._offset)
        if (missed := self._source.first - self._offset) > 0:
            log.warning("%d records expired before they were read", missed)
            self._offset += missed
        self._offset += 1
        return Delivery(self._source.batch(self._offset - 1, self._offset)[0], is_history=False)

    async def claim(self, record: Record) -> bool:
        return True

    async def aclose(self) -> None:
        return


def _size(record: PlainRecord) -> int:
    return len(record.value) + RECORD_OVERHEAD_BYTES
