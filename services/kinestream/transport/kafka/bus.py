"""The `Broker` for a system on Kafka, through which clients and the gateway publish, subscribe and teach."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from hashlib import sha256
from typing import Any

from aiokafka import AIOKafkaProducer
from pydantic import BaseModel

from kinestream.errors import BrokerError
from kinestream.library.changelog import KeyAndValue
from kinestream.library.library import Change, Library
from kinestream.records import ProducerRecord, Record
from kinestream.registry import all_topics
from kinestream.transport.bus import Listener, OffsetRange, Offsets
from kinestream.transport.deduplication import HISTORY_RECORDS
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.group_member import GroupMember
from kinestream.transport.kafka.internals import stop_producer
from kinestream.transport.kafka.library_topic import LibraryTopic
from kinestream.transport.kafka.listener import History, KafkaListener
from kinestream.transport.kafka.reading import OffsetLookup, TopicTail, read_between
from kinestream.transport.kafka.topics import ensure_topics
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.topics import EVENT_TOPICS, LIBRARY, Topic

WRITE_TIMEOUT_S = 60.0  # A write fails after this long. An idempotent producer would otherwise retry for ever.
STOP_TIMEOUT_S = 10.0  # A producer that is being stopped may take this long over its last writes.
MAX_COMMIT_BYTES = 16 * 2**20  # The limit on a library's commit record, before it is compressed.


class KafkaBus:
    """Connects when first used. It needs rights only on the topics that it is asked to read or write."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._offset_lookup = cluster, OffsetLookup(cluster)
        self._producer: AIOKafkaProducer | None = None
        self._producer_failed = False
        self._cluster_id = ""
        self._ensured: set[Topic[BaseModel]] = set()
        self._library = LibraryTopic(cluster, self._library_end, self._write_library)
        self._connecting, self._ensuring = asyncio.Lock(), asyncio.Lock()

    @property
    def where(self) -> str:
        return f"{self._cluster.prefix} on Kafka at {self._cluster.address}"

    @property
    def identity(self) -> str:
        """The prefix's part comes first, because cursors from releases up to 0.4.0 hold only that."""
        return "".join(sha256(name.encode()).hexdigest()[:8] for name in (self._cluster.prefix, self._cluster_id))

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        if records:
            await self._ensure({record.topic for record in records}, "Write")
            keyed = ((record.topic, (record.key, record.value), list(record.headers)) for record in records)
            await self._produce(await self._connected(records[0].topic), keyed)

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        offset_range, name = await self.offset_range(topic), topic.under(self._cluster.prefix)
        history = History(HISTORY_RECORDS if topic in EVENT_TOPICS else 0)
        listener = (
            GroupMember(self._cluster, self._offset_lookup, name, group, history)
            if group
            else KafkaListener(TopicTail(self._cluster, name), history)
        )
        try:
            await listener.open(offset_range, from_start)
        except BaseException:
            await listener.aclose()
            raise
        return listener

    async def offset_range(self, topic: Topic[BaseModel]) -> OffsetRange:
        await self._ensure({topic}, "Read")
        self._cluster_id = self._cluster_id or await self._cluster.cluster_id()
        fixed = range(topic.partitions) if topic.partitions else None
        return await self._offset_lookup.offset_range(topic.under(self._cluster.prefix), fixed)

    def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        return read_between(self._cluster, topic.under(self._cluster.prefix), starts, ends)

    async def library(self, needed: str | None = None) -> Library:
        return await self._library.read()

    async def apply(self, change: Change) -> None:
        await self._library.apply(change)

    async def keep_tidy(self) -> None:
        await self._library.keep_tidy()

    async def aclose(self) -> None:
        producer, self._producer = self._producer, None
        with self._cluster.translating_errors():
            await self._offset_lookup.aclose()
            if producer:
                await stop_producer(producer, STOP_TIMEOUT_S)

    async def _ensure(self, topics: set[Topic[BaseModel]], operation: str) -> None:
        """Creates the topics if they are missing. Each is checked only once."""
        if not topics <= self._ensured:
            async with self._ensuring:
                if needed := topics - self._ensured:
                    found = await ensure_topics(self._cluster, needed=needed, operation=operation)
                    # The library's partitions are checked only when it is needed.
                    others = {t for t in all_topics().values() if t.under(self._cluster.prefix) in found} - {LIBRARY}
                    self._ensured |= needed | others

    async def _connected(self, topic: Topic[BaseModel]) -> AIOKafkaProducer:
        """The producer, which is replaced after a failed write. `topic` is named in the error if it cannot start.

        A failed write leaves a gap in a producer's sequence numbers, and the broker refuses every write after the gap.
        """
        async with self._connecting:
            if self._producer and self._producer_failed:
                failed, self._producer = self._producer, None
                await asyncio.shield(stop_producer(failed, STOP_TIMEOUT_S))
            if self._producer is None:
                producer = self._cluster.producer()
                try:
                    with self._cluster.translating_errors("Write", topic.under(self._cluster.prefix)):
                        await producer.start()
                except BaseException:
                    await stop_producer(producer, STOP_TIMEOUT_S)
                    raise
                self._producer, self._producer_failed = producer, False
            return self._producer

    async def _library_end(self) -> int:
        return (await self.offset_range(LIBRARY)).ends[0]

    async def _write_library(self, records: Sequence[KeyAndValue]) -> None:
        addressed: list[tuple[Topic[BaseModel], KeyAndValue, list[tuple[str, bytes]]]] = [
            (LIBRARY, r, []) for r in records
        ]
        if all(len(value or b"") < MAX_RECORD_BYTES for _, value in records):
            await self._produce(await self._connected(LIBRARY), addressed)
            return
        # The commit of a whole library's import fits into a record only when it is compressed.
        with self._cluster.translating_errors():
            async with self._cluster.producer(compression_type="gzip", max_request_size=MAX_COMMIT_BYTES) as own:
                await self._produce(own, addressed)

    async def _produce(
        self,
        producer: AIOKafkaProducer,
        records: Iterable[tuple[Topic[BaseModel], KeyAndValue, list[tuple[str, bytes]]]],
    ) -> None:
        named = [(topic.under(self._cluster.prefix), keyed, headers) for topic, keyed, headers in records]
        if not named:
            return

        def note_failure(written: asyncio.Future[Any]) -> None:
            if not written.cancelled() and written.exception() and producer is self._producer:
                self._producer_failed = True

        acks = set()
        try:
            with self._cluster.translating_errors("Write", named[0][0]):
                try:
                    for name, (key, value), headers in named:
                        acks.add(await producer.send(name, value, key, headers=headers))
                finally:  # A write can still fail after its caller has been cancelled.
                    (written := asyncio.gather(*acks)).add_done_callback(note_failure)
                async with asyncio.timeout(WRITE_TIMEOUT_S):
                    await asyncio.shield(written)
        except BrokerError:
            self._producer_failed |= producer is self._producer
            raise
