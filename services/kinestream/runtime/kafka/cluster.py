"""One system on one Kafka cluster: how to connect to it, and its topics."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    KafkaConnectionError,
    KafkaError,
    TopicAlreadyExistsError,
    for_code,
)

from kinestream.errors import BrokerError, InputError
from kinestream.runtime.records import Record
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX, STATE_CONFIG, TOPICS, TRAJECTORIES

BATCH_BYTES = 262_144
MAX_REPLICAS = 3
CONNECT_TIMEOUT_S = 15.0
POLL_S = 0.05

# aiokafka logs as errors what it then retries. What it gives up on is raised, so a plain script need not see them.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})")


@dataclass(frozen=True)
class Cluster:
    address: str  # HOST:PORT, or several with commas
    prefix: str = DEFAULT_PREFIX
    partitions: int = DEFAULT_PARTITIONS  # for a system that has no topics yet

    def __post_init__(self) -> None:
        for server in self.servers:
            if not (match := _ADDRESS.fullmatch(server)) or int(match[2]) > 65_535:
                raise InputError("the broker must be HOST:PORT, as in localhost:9092")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.prefix):
            raise InputError(f"the prefix {self.prefix!r} may hold only letters, digits, '.', '_' and '-'")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.address.split(",")]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns the Kafka client's errors into ones that name the broker."""
        try:
            yield
        except (KafkaConnectionError, TimeoutError) as error:
            raise BrokerError(f"cannot reach Kafka at {self.address}; is it running?") from error
        except KafkaError as error:
            raise BrokerError(f"Kafka at {self.address} failed: {error}") from error

    def producer(self) -> AIOKafkaProducer:
        return AIOKafkaProducer(bootstrap_servers=self.servers, enable_idempotence=True, max_batch_size=BATCH_BYTES)

    def consumer(self, **options: Any) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            bootstrap_servers=self.servers,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            **options,
        )

    async def identity(self) -> str | None:
        """The cluster's id, or None if no broker is serving yet."""
        with suppress(BrokerError):
            async with self._admin() as admin:
                description = await admin.describe_cluster()
                return str(description["cluster_id"]) if description["brokers"] else None
        return None

    async def ensure_topics(self, state_topics: Mapping[str, str] | None = None) -> dict[str, int]:
        """Creates what is missing, and returns each topic's partition count.

        `state_topics` maps each to the topic whose partitions it must match.
        """
        async with self._admin() as admin:
            counts = await _partition_counts(admin, self.prefix)
            usual = counts.get(TRAJECTORIES.under(self.prefix), self.partitions)
            wanted = {t.under(self.prefix): (t.partitions or usual, t.config) for t in TOPICS.values()}
            for name, source in (state_topics or {}).items():
                wanted[name] = counts.get(source, usual), STATE_CONFIG

            if missing := wanted.keys() - counts.keys():
                replicas = min(len((await admin.describe_cluster())["brokers"]), MAX_REPLICAS)
                new = [
                    NewTopic(name, wanted[name][0], replicas, topic_configs=dict(wanted[name][1])) for name in missing
                ]
                for name, code, message in (await admin.create_topics(new)).topic_errors:
                    if code and for_code(code) is not TopicAlreadyExistsError:
                        raise BrokerError(f"cannot create the topic {name}: {message or for_code(code).message}")
            while wanted.keys() - counts.keys():
                await asyncio.sleep(POLL_S)
                counts = await _partition_counts(admin, self.prefix)

        for name, source in (state_topics or {}).items():
            if counts[name] != counts[source]:
                raise BrokerError(
                    f"{name} has {counts[name]} partitions and {source} has {counts[source]}; they must match"
                )
        return counts

    async def active_groups(self, groups: Sequence[str]) -> set[str]:
        """Those that have members at work."""
        async with self._admin() as admin:
            answers = [(await admin.describe_consumer_groups([group]))[0] for group in groups]
        return {name for answer in answers for _, name, state, *_ in answer.groups if state == "Stable"}

    async def delete_topics(self) -> None:
        """Everything under the prefix, the library included. Only for a scratch system."""
        async with self._admin() as admin:
            await admin.delete_topics(list(await _partition_counts(admin, self.prefix)))

    async def read(
        self, topic: str, partition: int, start: int = 0, follow: bool = False
    ) -> AsyncGenerator[tuple[list[Record], bool], None]:
        """Batches of one partition, read with no group, each with whether it reached the end.

        Stops at the end that the partition had when called, unless it is to `follow`.
        """
        place = TopicPartition(topic, partition)
        # A waiting fetch delays every other request, so only a follower's may wait for long.
        async with self.consumer(fetch_max_wait_ms=500 if follow else 5) as consumer:
            consumer.assign([place])
            first = (await consumer.beginning_offsets([place]))[place]
            end = (await consumer.end_offsets([place]))[place]
            consumer.seek(place, start if first <= start <= end else first)
            records: list[Record] = []
            while True:
                at_end = await consumer.position(place) >= max(end, consumer.highwater(place) or 0)
                if records or at_end:
                    yield records, at_end
                if at_end and not follow:
                    return
                records = (await consumer.getmany(timeout_ms=60_000 if at_end else 100)).get(place, [])

    async def read_at(self, topic: str, partition: int, offsets: Sequence[int]) -> list[Record]:
        """The records at these rising offsets, but for those that the partition does not have."""
        place, wanted = TopicPartition(topic, partition), set(offsets)
        found: list[Record] = []
        async with self.consumer(fetch_max_wait_ms=5) as consumer:
            consumer.assign([place])
            position = (await consumer.beginning_offsets([place]))[place]
            end = (await consumer.end_offsets([place]))[place]
            for offset in offsets:
                if position <= offset < end:
                    consumer.seek(place, offset)
                    while (position := await consumer.position(place)) <= offset:
                        records = (await consumer.getmany(timeout_ms=100)).get(place, [])
                        found += [record for record in records if record.offset in wanted]
        return found

    @asynccontextmanager
    async def _admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(bootstrap_servers=self.servers)
        with self.explaining():
            try:
                async with asyncio.timeout(CONNECT_TIMEOUT_S):
                    await admin.start()
                    yield admin
            finally:
                await admin.close()


async def try_commit(consumer: AIOKafkaConsumer, offsets: Mapping[TopicPartition, int | tuple[int, str]]) -> bool:
    """False if the group has moved on, in which case the new owner reads from the last commit."""
    try:
        await consumer.commit(offsets)
    except (CommitFailedError, IllegalStateError):
        return False
    return True


async def _partition_counts(admin: AIOKafkaAdminClient, prefix: str) -> dict[str, int]:
    """Of the topics that exist. Asking for one by name could create it, with the broker's settings."""
    topics = await admin.describe_topics()
    return {t["topic"]: len(t["partitions"]) for t in topics if t["topic"].startswith(f"{prefix}.") and t["partitions"]}
