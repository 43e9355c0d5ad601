"""A client's view of a system on Kafka."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from hashlib import sha256

from aiokafka import AIOKafkaProducer
from pydantic import BaseModel

from kinestream.library.contents import Change, Library
from kinestream.library.log import Keyed, LibraryLog, change_records
from kinestream.runtime.bus import Extent, Listener, Offsets
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.listener import KafkaListener
from kinestream.runtime.kafka.reading import Surveyor, read_between, read_to_end
from kinestream.runtime.kafka.topics import check_settings, ensure_topics
from kinestream.runtime.records import Outgoing, Record
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.topics import LIBRARY, Topic

PATIENCE_S = 60.0  # an idempotent producer would otherwise retry for ever, and so would a reader
LARGEST_COMMIT_BYTES = 16 * 2**20


class KafkaBus:
    """Connects, and creates the topics, when first used."""

    def __init__(self, cluster: Cluster) -> None:
        self.identity = sha256(cluster.prefix.encode()).hexdigest()[:8]
        self._cluster, self._surveyor = cluster, Surveyor(cluster)
        self._producer: AIOKafkaProducer | None = None
        self._partitions: dict[str, int] = {}
        self._log, self._log_offset = LibraryLog(), 0
        self._connecting, self._reading = asyncio.Lock(), asyncio.Lock()

    @property
    def where(self) -> str:
        return f"{self._cluster.prefix} on Kafka at {self._cluster.address}"

    async def send(self, records: Sequence[Outgoing]) -> None:
        await self._produce(await self._connected(), ((r.topic, (r.key, r.value), list(r.headers)) for r in records))

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        await self._connected()
        name = topic.under(self._cluster.prefix)
        listener = KafkaListener(self._cluster, group, from_start)
        await listener.open(name, self._partitions[name])
        return listener

    async def extent(self, topic: Topic[BaseModel]) -> Extent:
        await self._connected()
        name = topic.under(self._cluster.prefix)
        return await self._surveyor.extent(name, range(self._partitions[name]))

    def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        return read_between(self._cluster, topic.under(self._cluster.prefix), starts, ends)

    async def library(self, needed: str | None = None) -> Library:
        end = (await self.extent(LIBRARY)).ends[0]
        with self._cluster.explaining():
            async with self._reading, asyncio.timeout(PATIENCE_S):
                if end < self._log_offset and (await self.extent(LIBRARY)).ends[0] < self._log_offset:
                    self._log, self._log_offset = LibraryLog(), 0  # the topic was made again
                if end > self._log_offset:
                    batches = read_to_end(self._cluster, LIBRARY.under(self._cluster.prefix), 0, self._log_offset)
                    async with aclosing(batches):
                        async for records, _ in batches:
                            for record in records:
                                self._log.read(record.key, record.value)
                                self._log_offset = record.offset + 1
                return self._log.library()

    async def apply(self, change: Change) -> None:
        await self.library()  # a library in a newer format is refused here, before anything is written
        await check_settings(self._cluster, [LIBRARY.under(self._cluster.prefix)])
        parts, commit = change_records(change)
        await self._write_library(parts)
        if len(commit[1] or b"") < MAX_RECORD_BYTES:
            await self._write_library([commit])
        else:  # that of a whole library's import fits a record only when compressed
            with self._cluster.explaining():
                async with self._cluster.producer(
                    compression_type="gzip", max_request_size=LARGEST_COMMIT_BYTES
                ) as own:
                    await self._produce(own, [(LIBRARY, commit, [])])
        await self.library()
        await self._write_library([(key, None) for key in self._log.obsolete_keys()])

    async def aclose(self) -> None:
        producer, self._producer = self._producer, None
        with self._cluster.explaining():
            await self._surveyor.aclose()
            if producer:
                await asyncio.wait_for(producer.stop(), 10)

    async def _connected(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                self._partitions = await ensure_topics(self._cluster)
                with self._cluster.explaining():
                    self._producer = await self._cluster.producer().__aenter__()
        return self._producer

    async def _write_library(self, records: Iterable[Keyed]) -> None:
        await self._produce(await self._connected(), ((LIBRARY, keyed, []) for keyed in records))

    async def _produce(
        self, producer: AIOKafkaProducer, records: Iterable[tuple[Topic[BaseModel], Keyed, list[tuple[str, bytes]]]]
    ) -> None:
        with self._cluster.explaining():
            acks = {
                await producer.send(topic.under(self._cluster.prefix), value, key, headers=headers)
                for topic, (key, value), headers in records
            }
            await asyncio.wait_for(asyncio.gather(*acks), PATIENCE_S)
