"""A subscription to one topic, with no consumer group."""

from collections import deque

from kinestream.records import Record
from kinestream.transport.bus import Delivery, OffsetRange, Offsets
from kinestream.transport.kafka.reading import Follower


class History:
    """Tells the records that were read back from before a subscription's start from those that came after it."""

    def __init__(self, length: int) -> None:
        self._length = length  # in records of each partition
        self._starts: Offsets = {}
        self._expected: Offsets = {}

    def begin(self, starts: Offsets, firsts: Offsets) -> Offsets:
        """Returns the offsets to read from."""
        self._starts = dict(starts)
        self._expected = {number: max(start - self._length, firsts[number]) for number, start in starts.items()}
        return dict(self._expected)

    def deliver(self, record: Record) -> Delivery:
        if record.offset < self._expected.get(record.partition, 0):  # the topic was made again
            self._starts[record.partition] = 0
        self._expected[record.partition] = record.offset + 1
        return Delivery(record, is_history=record.offset < self._starts.get(record.partition, 0))


class KafkaListener:
    has_repeats = True

    def __init__(self, follower: Follower, history: History) -> None:
        self._follower, self._history = follower, history
        self._fetched: deque[Record] = deque()

    async def open(self, extent: OffsetRange, from_start: bool) -> None:
        await self._follower.start(self._history.begin(extent.firsts if from_start else extent.ends, extent.firsts))

    async def receive(self) -> Delivery:
        if not self._fetched:
            self._fetched += await self._follower.fetch()
        return self._history.deliver(self._fetched.popleft())

    async def claim(self, record: Record) -> bool:
        return True

    async def aclose(self) -> None:
        await self._follower.aclose()
