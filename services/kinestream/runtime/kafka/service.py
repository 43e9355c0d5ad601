"""One replica of a service on Kafka: how it starts, follows the library, handles rebalances and stops.

Faust delivers fetches and rebalances, and this module passes them to a `Worker`, one at a time. Any error ends the
process, so that its successor starts from the last checkpoint.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, cast

from faust import StreamT
from prometheus_client import Metric

from kinestream.errors import BrokerError
from kinestream.library.changelog import LibraryChangelog
from kinestream.library.entries import kind_of
from kinestream.monitoring.status import Heartbeat, Status
from kinestream.registry import SERVICES
from kinestream.runtime.kafka.app import App
from kinestream.runtime.kafka.batch_producer import BatchProducer
from kinestream.runtime.kafka.faust_consumer import Consumer
from kinestream.runtime.kafka.worker import Worker
from kinestream.runtime.model_reloader import ModelReloader
from kinestream.stage import Options
from kinestream.tasks import running
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import read_to_end
from kinestream.transport.kafka.topics import check_settings, ensure_topics
from kinestream_schemas.topics import DEAD_LETTERS, LIBRARY, state_topic

PUNCTUATE_S = 0.2  # How often to look for silent streams and for a checkpoint that is due.
IDLE_PUNCTUATE_S = 0.8  # The same while no stream is active. No stream counts as silent sooner than this.
DRAIN_TIMEOUT_S = 10.0  # On shutdown, the last checkpoint and leaving the group may take this long.
RESTORE_S = 300.0  # Restoring snapshots gets this much extra time before the health check calls it a stall.


class KafkaService:
    def __init__(self, service: str, cluster: Cluster, options: Options) -> None:
        self._cluster, self._options = cluster, options
        self._reloader = ModelReloader(service, cluster.prefix, options)
        self._input = self._reloader.input.under(cluster.prefix)
        self._app = self._make_app(f"{cluster.prefix}.{service}")
        self._worker: Worker
        self._taking_over: asyncio.Task[None] | None = None
        self._ready, self._arrived = asyncio.Event(), asyncio.Event()
        self._worker_lock = asyncio.Lock()  # A checkpoint must never see a state whose outputs are not yet sent.
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._heartbeat = Heartbeat()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once the model is fitted and the group is joined. Cancelling the block drains and commits."""
        cluster, reloader = self._cluster, self._reloader
        await cluster.wait_for_broker()
        states = state_topic(cluster.prefix, reloader.service)
        others = *SERVICES[reloader.service].outputs, DEAD_LETTERS, LIBRARY
        partitions = await ensure_topics(cluster, {states: self._input}, needed=others)
        await check_settings(cluster, [self._input, states, *(topic.under(cluster.prefix) for topic in others)])
        with cluster.translating_errors():
            async with cluster.producer() as first, cluster.producer() as second:
                producers = BatchProducer(first, partitions), BatchProducer(second, partitions)
                self._worker = Worker(reloader, cluster, self._consumer, *producers, self._options.max_lag_s)
                async with (
                    aclosing(self._worker),
                    running(reloader.run(), self._follow_library(), self._work(), self._raise_failure()),
                ):
                    await reloader.processor()  # The group is joined only once there is a model.
                    try:
                        self._heartbeat.beat()
                        await self._app.start()
                        await self._ready.wait()
                        yield
                    finally:
                        await self._drain()

    async def _drain(self) -> None:
        try:
            async with asyncio.timeout(DRAIN_TIMEOUT_S):
                await self._on_revoked()
                await self._app.stop()
        except TimeoutError:
            raise BrokerError(
                f"Kafka at {self._cluster.address} did not take the last commit in {DRAIN_TIMEOUT_S:.0f} s; "
                "the next replica will read those records again"
            ) from None

    async def statuses(self) -> Mapping[str, Status]:
        return {self._reloader.service: self._reloader.status(self._heartbeat, self._ready.is_set())}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        metrics = self._reloader.metrics
        if self._ready.is_set():
            metrics.lag.set(self._worker.lag())
            metrics.open_streams.set(
                sum(len(assigned.partition.streams) for assigned in self._worker.assignment.values())
            )
        return {self._reloader.service: metrics.registry.collect()}

    def _make_app(self, group: str) -> App:
        app = App(group, self._cluster, self._reloader.stage_type.linger_s)

        async def consume(stream: StreamT[Any]) -> None:
            async for event in stream.events():
                await self._on_batch(event.message)

        app.agent(app.topic(self._input, acks=False))(consume)
        app.task(self._punctuate_forever)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

    async def _punctuate_forever(self, *_: Any) -> None:
        while True:
            is_active = any(assigned.partition.active for assigned in self._worker.assignment.values())
            await asyncio.sleep(PUNCTUATE_S if is_active else IDLE_PUNCTUATE_S)
            processor = await self._reloader.processor()
            async with self._exclusively():
                await self._worker.punctuate(processor)
                if self._ready.is_set() and not self._worker.lag():
                    self._heartbeat.beat(self._consumer.answered_at(self._worker.assignment))

    @property
    def _consumer(self) -> Consumer:
        return cast(Consumer, self._app.consumer)

    @asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        """Holds the worker's lock, and makes any error fatal.

        Faust would log the error and carry on, but after one no state may be saved and no offset committed.
        """
        async with self._worker_lock:
            try:
                yield
            except BaseException as error:
                self._worker.assignment = {}
                if not isinstance(error, Exception):
                    raise
                if not self._failure.done():
                    self._failure.set_exception(error)

    async def _raise_failure(self) -> None:
        """Raises the first error of the worker or of Faust, which ends `serving`."""
        while not self._failure.done():
            await asyncio.wait([self._failure], timeout=1)
            if crash := self._app.crash_reason:
                raise RuntimeError("Faust crashed") from crash
        self._failure.result()

    async def _follow_library(self) -> None:
        uses, topic = self._reloader.stage_type.uses, LIBRARY.under(self._cluster.prefix)

        def is_used(key: str) -> bool:
            return kind_of(key) in uses

        log, last_offset = LibraryChangelog(is_used), -1
        async with aclosing(read_to_end(self._cluster, topic, 0, follow=True)) as batches:
            async for records, at_end in batches:
                for record in records:
                    if record.offset <= last_offset:  # The topic was deleted and created again.
                        log = LibraryChangelog(is_used)
                    log.read(record.key, record.value)
                    last_offset = record.offset
                if at_end:
                    self._reloader.offer(log.library())

    async def _on_assigned(self, *signal: Any, **_: Any) -> None:
        """Restores in the background, because Kafka's group heartbeats stop until this returns.

        If a long restore ran here, the group would drop the replica every time.
        """
        self._taking_over = asyncio.create_task(self._take_over())

    async def _take_over(self) -> None:
        async with self._exclusively():
            self._heartbeat.beat(time.time() + RESTORE_S)
            await self._worker.take_over()
            self._heartbeat.beat()
            self._ready.set()

    async def _on_revoked(self, *signal: Any, **_: Any) -> None:
        self._ready.clear()
        if self._taking_over:
            self._taking_over.cancel()
        async with self._exclusively():
            await self._worker.checkpoint()
            self._worker.assignment = {}

    async def _on_batch(self, message: Any) -> None:
        await self._ready.wait()
        # A batch from before a rebalance is dropped: the consumer rewinds to the commit.
        if message.generation_id == self._app.consumer_generation_id and self._app.flow_control.is_active():
            self._worker.accept(message.value)
            self._arrived.set()

    async def _work(self) -> None:
        while True:
            await self._arrived.wait()
            processor = await self._reloader.processor()
            async with self._exclusively():
                if await self._worker.take_turns(processor):
                    self._heartbeat.beat()
            if any(assigned.inbox for assigned in self._worker.assignment.values()):
                await asyncio.sleep(0)
            else:
                self._arrived.clear()
