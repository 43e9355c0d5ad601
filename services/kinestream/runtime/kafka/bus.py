"""A client's view of a system on Kafka."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import aclosing

from aiokafka import AIOKafkaProducer
from pydantic import BaseModel

from kinestream.library.contents import Change, Library
from kinestream.library.log import Keyed, LibraryLog, change_records
from kinestream.runtime.bus import Listener
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.listener import KafkaListener
from kinestream.runtime.records import Outgoing
from kinestream_schemas.topics import LIBRARY, Topic

PATIENCE_S = 60.0  # an idempotent producer would otherwise retry for ever, and so would a reader


class KafkaBus:
    """Connects, and creates the topics, when first used."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: AIOKafkaProducer | None = None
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

    async def library(self) -> Library:
        await self._connected()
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
        producer, self._producer = self._producer, None
        if producer:
            with self._cluster.explaining():
                await asyncio.wait_for(producer.stop(), 10)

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
