"""A subscription to one topic, with no consumer group."""

from collections import deque

from kinestream.records import Record
from kinestream.transport.bus import Delivery, OffsetRange, Offsets
from kinestream.transport.kafka.reading import TopicTail


class History:
    """Marks the records that are older than a subscription as history. They are read only to recognize repeats."""

    def __init__(self, length: int) -> None:
        self._length = length  # In records of each partition.
        self._starts: Offsets = {}
        self._expected: Offsets = {}

    def begin(self, starts: Offsets, firsts: Offsets) -> Offsets:
        """Takes the offsets at which the subscription starts, and returns the earlier ones to read from."""
        self._starts = dict(starts)
        self._expected = {number: max(start - self._length, firsts[number]) for number, start in starts.items()}
        return dict(self._expected)

    def deliver(self, record: Record) -> Delivery:
        if record.offset < self._expected.get(record.partition, 0):  # The topic was created again.
            self._starts[record.partition] = 0
        self._expected[record.partition] = record.offset + 1
        return Delivery(record, is_history=record.offset < self._starts.get(record.partition, 0))


class KafkaListener:
    """A `Listener` that reads every partition, and commits nothing."""

    may_repeat = True

    def __init__(self, tail: TopicTail, history: History) -> None:
        self._tail, self._history = tail, history
        self._fetched: deque[Record] = deque()

    async def open(self, offset_range: OffsetRange, from_start: bool) -> None:
        await self._tail.start(
            self._history.begin(offset_range.firsts if from_start else offset_range.ends, offset_range.firsts)
        )

    async def receive(self) -> Delivery:
        if not self._fetched:
            self._fetched += await self._tail.fetch()
        return self._history.deliver(self._fetched.popleft())

    async def claim(self, record: Record) -> bool:
        """There is no group, so there is nothing to commit."""
        return True

    async def aclose(self) -> None:
        await self._tail.aclose()
