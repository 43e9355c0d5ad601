"""Reading topics by offset, with no group."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing

from aiokafka import AIOKafkaConsumer, TopicPartition

from kinestream.records import Record
from kinestream.transport.bus import OffsetRange, Offsets
from kinestream.transport.kafka.cluster import CONNECT_TIMEOUT_S, METADATA_AGE_MS, Cluster
from kinestream.transport.kafka.internals import KafkaConsumer

# A waiting fetch delays every other request, so only a follower's may wait for long. Records arrive at once regardless.
BRIEF_WAIT_MS, FOLLOW_WAIT_MS = 5, 2000
BATCH_RECORDS = 2000
GROWTH_POLL_MS = 1000  # an idle follower looks at its metadata this often
ELECTION_S = 60.0  # long enough for a new leader to be chosen


class OffsetLookup:
    """Asks where partitions begin and end, on a connection that it keeps."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: KafkaConsumer | None = None
        self._connecting = asyncio.Lock()

    async def offset_range(
        self, topic: str, partitions: Iterable[int] | None = None, patience_s: float = CONNECT_TIMEOUT_S
    ) -> OffsetRange:
        """With no `partitions`, of all that the topic has now."""
        if partitions is not None and not (partitions := list(partitions)):
            return OffsetRange({}, {})
        with self._cluster.explaining("Read", topic):
            async with asyncio.timeout(patience_s):
                async with self._connecting:
                    consumer = self._consumer = self._consumer or await self._cluster.consumer().__aenter__()
                numbers = partitions or range(await consumer.count_partitions(topic))
                places = [TopicPartition(topic, number) for number in numbers]
                found = await consumer.beginning_offsets(places), await consumer.end_offsets(places)
        return OffsetRange(*({place.partition: offset for place, offset in offsets.items()} for offsets in found))

    async def expired(self, topic: str, partition: int, passed: range) -> range:
        """Of the offsets that a consumer passed over, those that had expired. The rest are transactions' own."""
        if not passed:
            return passed
        first = (await self.offset_range(topic, [partition], ELECTION_S)).firsts[partition]
        return range(passed.start, min(first, passed.stop))

    async def aclose(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            await consumer.stop()


class Follower:
    """Reads some partitions of a topic for ever, and each partition with a higher number from its start."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic
        self._consumer = cluster.consumer(fetch_max_wait_ms=FOLLOW_WAIT_MS, metadata_max_age_ms=METADATA_AGE_MS)
        self._positions: Offsets = {}

    async def start(self, starts: Offsets) -> None:
        with self._cluster.explaining("Read", self._topic):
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
            with self._cluster.explaining("Read", self._topic):
                fetched = await self._consumer.getmany(timeout_ms=GROWTH_POLL_MS, max_records=BATCH_RECORDS)
            if fetched:
                self._positions |= {place.partition: records[-1].offset + 1 for place, records in fetched.items()}
                return [record for records in fetched.values() for record in records]

    async def aclose(self) -> None:
        await self._consumer.stop()


async def read_between(
    cluster: Cluster, topic: str, starts: Offsets, ends: Offsets | None
) -> AsyncGenerator[list[Record], None]:
    """As `Broker.read`."""
    if not starts:
        return
    if not ends:
        async with aclosing(Follower(cluster, topic)) as follower:
            await follower.start(starts)
            while True:
                yield await follower.fetch()
    if not (stops := {TopicPartition(topic, n): ends[n] for n in starts if starts[n] < ends[n]}):
        return
    with cluster.explaining("Read", topic):
        async with cluster.consumer(fetch_max_wait_ms=BRIEF_WAIT_MS) as consumer:
            _read_from(consumer, topic, {place.partition: starts[place.partition] for place in stops})
            while stops:
                fetched = await consumer.getmany(timeout_ms=100, max_records=BATCH_RECORDS)
                if batch := [r for place, records in fetched.items() for r in records if r.offset < stops[place]]:
                    yield batch
                for place in list(stops):
                    if await consumer.position(place) >= stops[place]:
                        consumer.pause(place)
                        del stops[place]


async def read_to_end(
    cluster: Cluster, topic: str, partition: int, start: int = 0, follow: bool = False
) -> AsyncGenerator[tuple[list[Record], bool], None]:
    """Batches of one partition, each with whether it reached the end. It stops there, unless it is to `follow`."""
    place = TopicPartition(topic, partition)
    with cluster.explaining("Read", topic):
        async with cluster.consumer(fetch_max_wait_ms=FOLLOW_WAIT_MS if follow else BRIEF_WAIT_MS) as consumer:
            first, end = await _assign(consumer, place)
            consumer.seek(place, start if first <= start <= end else first)
            records: list[Record] = []
            while True:
                at_end = await consumer.position(place) >= (consumer.highwater(place) or end)
                if records or at_end:
                    yield records, at_end
                if at_end and not follow:
                    return
                records = (await consumer.getmany(timeout_ms=60_000 if at_end else 100)).get(place, [])


async def read_at(cluster: Cluster, topic: str, partition: int, offsets: Sequence[int]) -> list[Record]:
    """The records at these rising offsets, but for those that the partition does not have."""
    place, wanted = TopicPartition(topic, partition), set(offsets)
    found: list[Record] = []
    async with cluster.consumer(fetch_max_wait_ms=BRIEF_WAIT_MS) as consumer:
        position, end = await _assign(consumer, place)
        for offset in offsets:
            if position <= offset < end:
                consumer.seek(place, offset)
                while (position := await consumer.position(place)) <= offset:
                    records = (await consumer.getmany(timeout_ms=100)).get(place, [])
                    found += [record for record in records if record.offset in wanted]
    return found


def _read_from(consumer: AIOKafkaConsumer, topic: str, starts: Offsets) -> None:
    consumer.assign([TopicPartition(topic, number) for number in starts])
    for number, offset in starts.items():
        consumer.seek(TopicPartition(topic, number), offset)


async def _assign(consumer: AIOKafkaConsumer, place: TopicPartition) -> tuple[int, int]:
    """Returns the partition's first offset and its end."""
    consumer.assign([place])
    return (await consumer.beginning_offsets([place]))[place], (await consumer.end_offsets([place]))[place]
