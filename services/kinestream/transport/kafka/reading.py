"""Reads topics by offset, with no consumer group: a range, a few records, or everything from now on."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing

from aiokafka import AIOKafkaConsumer, TopicPartition

from kinestream.records import Record
from kinestream.transport.bus import OffsetRange, Offsets
from kinestream.transport.kafka.cluster import CONNECT_TIMEOUT_S, METADATA_AGE_MS, Cluster
from kinestream.transport.kafka.internals import KafkaConsumer

BRIEF_WAIT_MS = 5  # A fetch that waits delays every other request on its connection, so a short read hardly waits.
FOLLOW_WAIT_MS = 2000  # A reader that follows a topic may wait long, since a new record ends the wait.
BATCH_RECORDS = 2000  # A larger batch would hold the caller's event loop for too long.
GROWTH_POLL_MS = 1000  # An idle reader checks this often whether the topic has gained partitions.
ELECTION_S = 60.0  # A request that is to outlast the election of a new leader may take this long.


class OffsetLookup:
    """Asks where partitions begin and end, on a connection that it keeps."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: KafkaConsumer | None = None
        self._connecting = asyncio.Lock()

    async def offset_range(
        self, topic: str, partitions: Iterable[int] | None = None, timeout_s: float = CONNECT_TIMEOUT_S
    ) -> OffsetRange:
        """The first and end offsets of these partitions. By default, of all that the topic has now."""
        if partitions is not None and not (partitions := list(partitions)):
            return OffsetRange({}, {})
        with self._cluster.translating_errors("Read", topic):
            async with asyncio.timeout(timeout_s):
                async with self._connecting:
                    consumer = self._consumer = self._consumer or await self._cluster.consumer().__aenter__()
                numbers = partitions or range(await consumer.count_partitions(topic))
                tps = [TopicPartition(topic, number) for number in numbers]
                found = await consumer.beginning_offsets(tps), await consumer.end_offsets(tps)
        return OffsetRange(*({tp.partition: offset for tp, offset in offsets.items()} for offsets in found))

    async def expired(self, topic: str, partition: int, passed: range) -> range:
        """Which of the offsets that a consumer passed over had expired. The rest belong to transactions."""
        if not passed:
            return passed
        first = (await self.offset_range(topic, [partition], ELECTION_S)).firsts[partition]
        return range(passed.start, min(first, passed.stop))

    async def aclose(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            await consumer.stop()


class TopicTail:
    """Reads some partitions of a topic for ever, and each partition with a higher number from its start."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic
        self._consumer = cluster.consumer(fetch_max_wait_ms=FOLLOW_WAIT_MS, metadata_max_age_ms=METADATA_AGE_MS)
        self._positions: Offsets = {}

    async def start(self, starts: Offsets) -> None:
        with self._cluster.translating_errors("Read", self._topic):
            await self._consumer.start()
        self._positions = dict(starts)
        _read_from(self._consumer, self._topic, starts)

    async def fetch(self) -> list[Record]:
        """Waits until there are records. Cancelling it loses none."""
        while True:
            count = len(self._consumer.partitions_for_topic(self._topic) or ())
            if added := range(max(self._positions) + 1, count):
                self._positions |= dict.fromkeys(added, 0)
                _read_from(self._consumer, self._topic, self._positions)
            with self._cluster.translating_errors("Read", self._topic):
                fetched = await self._consumer.getmany(timeout_ms=GROWTH_POLL_MS, max_records=BATCH_RECORDS)
            if fetched:
                self._positions |= {tp.partition: records[-1].offset + 1 for tp, records in fetched.items()}
                return [record for records in fetched.values() for record in records]

    async def aclose(self) -> None:
        await self._consumer.stop()


async def read_between(
    cluster: Cluster, topic: str, starts: Offsets, ends: Offsets | None
) -> AsyncGenerator[list[Record], None]:
    """Implements `Broker.read`."""
    if not starts:
        return
    if not ends:
        async with aclosing(TopicTail(cluster, topic)) as tail:
            await tail.start(starts)
            while True:
                yield await tail.fetch()
    if not (stops := {TopicPartition(topic, n): ends[n] for n in starts if starts[n] < ends[n]}):
        return
    with cluster.translating_errors("Read", topic):
        async with cluster.consumer(fetch_max_wait_ms=BRIEF_WAIT_MS) as consumer:
            _read_from(consumer, topic, {tp.partition: starts[tp.partition] for tp in stops})
            while stops:
                fetched = await consumer.getmany(timeout_ms=100, max_records=BATCH_RECORDS)
                if batch := [r for tp, records in fetched.items() for r in records if r.offset < stops[tp]]:
                    yield batch
                for tp in list(stops):
                    if await consumer.position(tp) >= stops[tp]:
                        consumer.pause(tp)
                        del stops[tp]


async def read_to_end(
    cluster: Cluster, topic: str, partition: int, start: int = 0, follow: bool = False
) -> AsyncGenerator[tuple[list[Record], bool], None]:
    """Yields one partition's batches, each with whether it reached the end. Unless it is to `follow`, it then stops."""
    tp = TopicPartition(topic, partition)
    with cluster.translating_errors("Read", topic):
        async with cluster.consumer(fetch_max_wait_ms=FOLLOW_WAIT_MS if follow else BRIEF_WAIT_MS) as consumer:
            first, end = await _assign(consumer, tp)
            consumer.seek(tp, start if first <= start <= end else first)
            records: list[Record] = []
            while True:
                at_end = await consumer.position(tp) >= (consumer.highwater(tp) or end)
                if records or at_end:
                    yield records, at_end
                if at_end and not follow:
                    return
                records = (await consumer.getmany(timeout_ms=60_000 if at_end else 100)).get(tp, [])


async def read_at(cluster: Cluster, topic: str, partition: int, offsets: Sequence[int]) -> list[Record]:
    """The records at these ascending offsets, without those that the partition does not have."""
    tp, wanted = TopicPartition(topic, partition), set(offsets)
    found: list[Record] = []
    async with cluster.consumer(fetch_max_wait_ms=BRIEF_WAIT_MS) as consumer:
        position, end = await _assign(consumer, tp)
        for offset in offsets:
            if position <= offset < end:
                consumer.seek(tp, offset)
                while (position := await consumer.position(tp)) <= offset:
                    records = (await consumer.getmany(timeout_ms=100)).get(tp, [])
                    found += [record for record in records if record.offset in wanted]
    return found


def _read_from(consumer: AIOKafkaConsumer, topic: str, starts: Offsets) -> None:
    consumer.assign([TopicPartition(topic, number) for number in starts])
    for number, offset in starts.items():
        consumer.seek(TopicPartition(topic, number), offset)


async def _assign(consumer: AIOKafkaConsumer, tp: TopicPartition) -> tuple[int, int]:
    """Returns the partition's first offset and its end."""
    consumer.assign([tp])
    return (await consumer.beginning_offsets([tp]))[tp], (await consumer.end_offsets([tp]))[tp]
