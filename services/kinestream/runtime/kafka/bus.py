"""A client's view of a system on Kafka."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from hashlib import sha256
from math import inf

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from pydantic import BaseModel

from kinestream.library.contents import Change, Library
from kinestream.library.log import Keyed, LibraryLog, change_records
from kinestream.runtime.bus import Extent, Listener, Offsets
from kinestream.runtime.kafka.cluster import CONNECT_TIMEOUT_S, Cluster
from kinestream.runtime.kafka.listener import KafkaListener
from kinestream.runtime.records import Outgoing, Record
from kinestream_schemas.topics import LIBRARY, Topic

PATIENCE_S = 60.0  # an idempotent producer would otherwise retry for ever, and so would a reader
FOLLOW_WAIT_MS = 2000  # records arrive at once regardless
BATCH_RECORDS = 2000


class KafkaBus:
    """Connects, and creates the topics, when first used."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.identity = sha256(cluster.prefix.encode()).hexdigest()[:8]
        self._producer: AIOKafkaProducer | None = None
        self._asker: AIOKafkaConsumer | None = None  # for offsets, never for records
        self._partitions: dict[str, int] = {}
        self._log, self._log_offset = LibraryLog(), 0
        self._connecting, self._reading = asyncio.Lock(), asyncio.Lock()

    @property
    def where(self) -> str:
        return f"{self._cluster.prefix} on Kafka at {self._cluster.address}"

    async def send(self, records: Sequence[Outgoing]) -> None:
        await self._produce((r.topic, (r.key, r.value), list(r.headers)) for r in records)

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        await self._connected()
        name = topic.under(self._cluster.prefix)
        listener = KafkaListener(self._cluster, group, from_start)
        await listener.open(name, self._partitions[name])
        return listener

    async def extent(self, topic: Topic[BaseModel]) -> Extent:
        await self._connected()
        name = topic.under(self._cluster.prefix)
        places = [TopicPartition(name, number) for number in range(self._partitions[name])]
        with self._cluster.explaining():
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                async with self._connecting:
                    self._asker = self._asker or await self._cluster.consumer().__aenter__()
                found = await self._asker.beginning_offsets(places), await self._asker.end_offsets(places)
        return Extent(*({place.partition: offset for place, offset in offsets.items()} for offsets in found))

    async def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        stops = {
            TopicPartition(topic.under(self._cluster.prefix), number): ends[number] if ends else inf
            for number, start in starts.items()
            if not ends or start < ends[number]
        }
        if not stops:
            return
        with self._cluster.explaining():
            async with self._cluster.consumer(fetch_max_wait_ms=5 if ends else FOLLOW_WAIT_MS) as consumer:
                consumer.assign(list(stops))
                for place in stops:
                    consumer.seek(place, starts[place.partition])
                while stops:
                    fetched = await consumer.getmany(timeout_ms=100 if ends else 60_000, max_records=BATCH_RECORDS)
                    if batch := [r for place, records in fetched.items() for r in records if r.offset < stops[place]]:
                        yield batch
                    for place in list(stops) if ends else ():
                        if await consumer.position(place) >= stops[place]:
                            consumer.pause(place)
                            del stops[place]

    async def library(self, needed: str | None = None) -> Library:
        if (await self.extent(LIBRARY)).ends[0] == self._log_offset and not self._reading.locked():
            return self._log.library()
        with self._cluster.explaining():
            async with self._reading, asyncio.timeout(PATIENCE_S):
                batches = self._cluster.read(LIBRARY.under(self._cluster.prefix), 0, self._log_offset)
                async with aclosing(batches):
                    async for records, _ in batches:
                        for record in records:
                            self._log.read(record.key, record.value)
                            self._log_offset = record.offset + 1
        return self._log.library()

    async def apply(self, change: Change) -> None:
        await self.library()  # a library in a newer format is refused here, before anything is written
        parts, commit = change_records(change)
        for step in (parts, [commit], list(self._log.tombstones(change))):
            await self._produce((LIBRARY, keyed, []) for keyed in step)

    async def aclose(self) -> None:
        clients, self._asker, self._producer = (self._asker, self._producer), None, None
        with self._cluster.explaining():
            for client in filter(None, clients):
                await asyncio.wait_for(client.stop(), 10)

    async def _connected(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                self._partitions = await self._cluster.ensure_topics()
                self._producer = self._cluster.producer()
                with self._cluster.explaining():
                    await self._producer.start()
        return self._producer

    async def _produce(self, records: Iterable[tuple[Topic[BaseModel], Keyed, list[tuple[str, bytes]]]]) -> None:
        producer, prefix = await self._connected(), self._cluster.prefix
        with self._cluster.explaining():
            acks = [
                await producer.send(topic.under(prefix), value, key, headers=headers)
                for topic, (key, value), headers in records
            ]
            await asyncio.wait_for(asyncio.gather(*acks), PATIENCE_S)
