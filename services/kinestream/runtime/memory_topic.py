"""The embedded runtime's stand-in for a Kafka topic, and for a consumer of one."""

import asyncio
import logging
from collections import deque

from kinestream.records import PlainRecord, ProducerRecord, Record
from kinestream.transport.bus import Delivery

RECORD_OVERHEAD_BYTES = 400  # About what Python's objects for one record take, beside its value.
BATCH_RECORDS = 1000  # A reader gets at most this many at once, so that it does not hold the event loop for long.

log = logging.getLogger(__name__)


class MemoryTopic:
    """A topic with one partition, which keeps the latest records that fit in `capacity_bytes`."""

    def __init__(self, capacity_bytes: int) -> None:
        self.end = 0
        self._records: deque[PlainRecord] = deque()
        self._free_bytes = capacity_bytes
        self._grew = asyncio.Event()

    @property
    def first(self) -> int:
        return self.end - len(self._records)

    def append(self, outgoing: list[ProducerRecord], now_ms: int) -> list[PlainRecord]:
        records = [PlainRecord(self.end + index, now_ms, *record[1:]) for index, record in enumerate(outgoing)]
        self._records += records
        self.end += len(records)
        self._free_bytes -= sum(map(_size, records))
        while self._free_bytes < 0:
            self._free_bytes += _size(self._records.popleft())
        self._grew.set()
        return records

    def expire(self, before_ms: int) -> None:
        while self._records and self._records[0].timestamp < before_ms:
            self._free_bytes += _size(self._records.popleft())

    def batch(self, start: int, stop: int) -> list[Record]:
        """The first records from `start` up to `stop`, without those that have expired."""
        first = self.first
        start = max(start, first)
        return [self._records[offset - first] for offset in range(start, min(stop, self.end, start + BATCH_RECORDS))]

    async def wait_for(self, offset: int) -> None:
        """Waits until there is a record at this offset or after it."""
        while max(offset, self.first) >= self.end:
            self._grew.clear()
            await self._grew.wait()


class MemoryListener:
    """A `Listener` that holds an offset in a `MemoryTopic`. The members of a group share one."""

    may_repeat = True

    def __init__(self, source: MemoryTopic, from_start: bool) -> None:
        self._source, self._offset = source, source.first if from_start else source.end

    async def receive(self) -> Delivery:
        while max(self._offset, self._source.first) >= self._source.end:  # Another member may take it first.
            await self._source.wait_for(self._offset)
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
