"""Runs the bridge on Kafka: fetches from the source, sends what the `Relay` returns, and commits.

It assigns itself every partition and does not share them with a group, since a stream with no key is in all of them.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from prometheus_client import Metric

from kinestream.connectors.bridge.fields import Fields
from kinestream.connectors.bridge.relay import Relay, SourceProgress
from kinestream.connectors.bridge.transactions import OpenTransactions
from kinestream.errors import InputError
from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.monitoring.status import Heartbeat, Status
from kinestream.records import ProducerRecord
from kinestream.runtime.dead_letters import DeadLetterWriter
from kinestream.tasks import running
from kinestream.transport.bus import Offsets
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster, try_commit
from kinestream.transport.kafka.reading import OffsetLookup
from kinestream.transport.kafka.topics import check_settings, ensure_topics, existing_topics
from kinestream_schemas.topics import DEAD_LETTERS, TRAJECTORIES

NAME = "bridge"
FETCH_WAIT_MS = 100  # Held records and silence are checked between fetches, so a fetch may not wait long.
METADATA_MS = 10_000  # How often to look whether the source has gained partitions.
BATCH_RECORDS = 5000  # This bounds the memory and the time that one round takes.
COMMIT_S = 1.0  # How often to commit. A crash repeats about this much, which the services then drop.
DRAIN_TIMEOUT_S = 10.0  # On shutdown, the last writes and the last commit may take this long.


async def source_partitions(cluster: Cluster, source: str) -> range:
    """The numbers of the source's partitions. It raises if the topic cannot be a source."""
    if source == TRAJECTORIES.under(cluster.prefix):
        raise InputError(f"{source} is what the bridge writes; --from names a topic of your own")
    async with cluster.admin() as admin:
        if (layout := (await existing_topics(admin)).get(source)) is None:
            raise InputError(f"Kafka at {cluster.address} has no topic {source!r} that we may see")
    return range(layout.partitions)


class Bridge:
    def __init__(self, cluster: Cluster, source: str, fields: Fields, from_now: bool = False) -> None:
        self._cluster, self._source, self._fields, self._from_now = cluster, source, fields, from_now
        self._bus, self._offset_lookup = KafkaBus(cluster), OffsetLookup(cluster)
        self._metrics, self._heartbeat = ServiceMetrics(), Heartbeat()
        self._dead_letters = DeadLetterWriter(NAME, source, self._metrics)
        self._positions: Offsets = {}
        self._broker_returned_at = 0.0
        self._started, self._stopping = asyncio.Event(), False

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once its starting point is committed. Cancelling the block commits what was sent."""
        if await self._cluster.identity() is None:
            await self._cluster.wait_for_broker()
            self._broker_returned_at = time.time()
        await source_partitions(self._cluster, self._source)
        async with aclosing(self._bus), aclosing(self._offset_lookup):
            await ensure_topics(self._cluster, needed=[TRAJECTORIES, DEAD_LETTERS], operation="Write")
            await check_settings(self._cluster, [TRAJECTORIES.under(self._cluster.prefix)])
            async with running(self._run(stopped := asyncio.Event())):
                await self._started.wait()
                try:
                    yield
                finally:
                    self._stopping = True
                    await asyncio.wait_for(stopped.wait(), DRAIN_TIMEOUT_S)

    async def statuses(self) -> Mapping[str, Status]:
        return {NAME: Status(not self._heartbeat.is_overdue, self._started.is_set())}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        return {NAME: self._metrics.registry.collect()}

    async def _run(self, stopped: asyncio.Event) -> None:
        options = {"fetch_max_wait_ms": FETCH_WAIT_MS, "metadata_max_age_ms": METADATA_MS}
        try:
            with self._cluster.translating_errors():
                while not self._stopping:
                    group = f"{self._cluster.prefix}.{NAME}.{self._source}"
                    async with self._cluster.consumer(group_id=group, **options) as consumer:
                        await self._follow(consumer, await self._start(consumer))
        finally:
            stopped.set()

    async def _start(self, consumer: AIOKafkaConsumer) -> list[TopicPartition]:
        numbers = await source_partitions(self._cluster, self._source)
        consumer.assign(tps := [TopicPartition(self._source, number) for number in numbers])
        firsts, ends = await self._offset_lookup.offset_range(self._source, numbers)
        commits = {p.partition: at for p in tps if (at := await consumer.committed(p)) is not None}
        unread = ends if self._from_now and not commits else firsts
        self._positions = unread | {number: at for number, at in commits.items() if at <= ends[number]}
        for tp in tps:
            consumer.seek(tp, self._positions[tp.partition])
        await self._commit(consumer, self._positions)
        self._started.set()
        return tps

    async def _follow(self, consumer: AIOKafkaConsumer, tps: list[TopicPartition]) -> None:
        """Returns when it is to stop, or when the source has gained partitions."""
        relay, commit_at = Relay(self._source, self._fields, self._dead_letters, len(tps)), 0.0
        relay.start_grace_period(self._broker_returned_at)
        last_ms, progress = dict.fromkeys(tps, 0), dict.fromkeys(tps, SourceProgress(0.0))
        transactions = {tp: OpenTransactions() for tp in tps}
        while not self._stopping and len(consumer.partitions_for_topic(self._source) or ()) <= len(tps):
            # When the reorder buffer is full, only the partition that the others are waiting for is read.
            awaited = [min(tps, key=lambda p: _urgency(progress[p]))] if relay.is_full else []
            fetched = await consumer.getmany(*awaited, timeout_ms=FETCH_WAIT_MS, max_records=BATCH_RECORDS)
            outgoing, lag, now = list[ProducerRecord](), 0, time.time()
            for tp in tps:
                records, position = fetched.get(tp), await consumer.position(tp)
                outgoing += await self._pass_gap(tp.partition, records[0].offset if records else position)
                self._positions[tp.partition] = position
                if records:
                    outgoing += relay.take(records, now)
                    last_ms[tp] = records[-1].timestamp
                    self._metrics.records_in.inc(len(records))
                stable_offset, high_watermark = consumer.last_stable_offset(tp) or 0, consumer.highwater(tp) or 0
                lag += (unread := max(stable_offset - position, 0))
                as_of = (consumer.last_poll_timestamp(tp) or 0) / 1000
                hidden_since = transactions[tp].hidden_since(position, stable_offset, high_watermark, as_of)
                progress[tp] = SourceProgress(as_of, last_ms[tp] if unread else None, hidden_since)
            outgoing += relay.advance(list(progress.values()), now)
            await self._bus.send(outgoing)
            self._metrics.records_out.inc(sum(record.topic is TRAJECTORIES for record in outgoing))
            self._metrics.lag.set(lag)
            self._metrics.open_streams.set(relay.open_streams)
            self._heartbeat.beat(now if fetched else 0.0 if lag else min(p.as_of for p in progress.values()))
            if now >= commit_at:
                await self._commit(consumer, relay.resume_from(self._positions))
                commit_at = now + COMMIT_S
        await self._commit(consumer, relay.resume_from(self._positions))

    async def _pass_gap(self, partition: int, offset: int) -> list[ProducerRecord]:
        """Returns a dead letter if records before `offset` expired before they were read."""
        gone = await self._offset_lookup.expired(self._source, partition, range(self._positions[partition], offset))
        return [self._dead_letters.expired(partition, gone)] if gone else []

    async def _commit(self, consumer: AIOKafkaConsumer, offsets: Offsets) -> None:
        await try_commit(consumer, {TopicPartition(self._source, number): at for number, at in offsets.items()})


def _urgency(progress: SourceProgress) -> tuple[bool, float]:
    """A sort key that puts first the partition that is furthest behind."""
    return (True, progress.as_of) if progress.behind_ms is None else (False, progress.behind_ms)
