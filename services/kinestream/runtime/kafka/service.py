"""One stage as a Faust app: its life, its health, and the order of its work. Any error ends the process."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, cast

from faust import StreamT
from prometheus_client import Metric

from kinestream.library.changelog import LibraryLog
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

TEND_S, RESTING_TEND_S = 0.2, 0.8  # the second is shorter than any silence
DRAIN_TIMEOUT_S = 10.0
RESTORE_S = 300.0  # a takeover may last so much longer than any other pause before it counts as a stall


class KafkaService:
    def __init__(self, service: str, cluster: Cluster, options: Options) -> None:
        self._cluster, self._options = cluster, options
        self._learner = ModelReloader(service, cluster.prefix, options)
        self._input = self._learner.input.under(cluster.prefix)
        self._app = self._make_app(f"{cluster.prefix}.{service}")
        self._worker: Worker
        self._taking_over: asyncio.Task[None] | None = None
        self._assigned, self._arrived = asyncio.Event(), asyncio.Event()
        self._turn = asyncio.Lock()  # a checkpoint must never see a state whose outputs are not yet sent
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._pulse = Heartbeat()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once the library is fitted and the group is joined. Cancelling the block drains and commits."""
        cluster, learner = self._cluster, self._learner
        await cluster.wait_for_broker()
        states = state_topic(cluster.prefix, learner.service)
        others = *SERVICES[learner.service].outputs, DEAD_LETTERS, LIBRARY
        partitions = await ensure_topics(cluster, {states: self._input}, needed=others)
        await check_settings(cluster, [self._input, states, *(topic.under(cluster.prefix) for topic in others)])
        with cluster.explaining():
            async with cluster.producer() as first, cluster.producer() as second:
                outboxes = BatchProducer(first, partitions), BatchProducer(second, partitions)
                self._worker = Worker(learner, cluster, self._consumer, *outboxes, self._options.max_lag_s)
                async with (
                    aclosing(self._worker),
                    running(learner.run(), self._follow_library(), self._work(), self._watch()),
                ):
                    await learner.processor()
                    try:
                        self._pulse.beat()
                        await self._app.start()
                        await self._assigned.wait()
                        yield
                    finally:
                        async with asyncio.timeout(DRAIN_TIMEOUT_S):
                            await self._on_revoked()
                            await self._app.stop()

    async def statuses(self) -> Mapping[str, Status]:
        return {self._learner.service: self._learner.status(self._pulse, self._assigned.is_set())}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        metrics = self._learner.metrics
        if self._assigned.is_set():
            metrics.lag.set(self._worker.lag())
            metrics.open_streams.set(sum(len(share.partition.streams) for share in self._worker.shares.values()))
        return {self._learner.service: metrics.registry.collect()}

    def _make_app(self, group: str) -> App:
        app = App(group, self._cluster, self._learner.stage_type.linger_s)

        async def consume(stream: StreamT[Any]) -> None:
            async for event in stream.events():
                await self._on_batch(event.message)

        app.agent(app.topic(self._input, acks=False))(consume)
        app.task(self._keep_house)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

    async def _keep_house(self, *_: Any) -> None:
        while True:
            talking = any(share.partition.active for share in self._worker.shares.values())
            await asyncio.sleep(TEND_S if talking else RESTING_TEND_S)
            processor = await self._learner.processor()
            async with self._exclusively():
                await self._worker.punctuate(processor)
                if self._assigned.is_set() and not self._worker.lag():
                    self._pulse.beat(self._consumer.answered_at(self._worker.shares))

    @property
    def _consumer(self) -> Consumer:
        return cast(Consumer, self._app.consumer)

    @asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        """Faust would log an error and carry on. After one, no state may be saved and no offset committed."""
        async with self._turn:
            try:
                yield
            except BaseException as error:
                self._worker.shares = {}
                if not isinstance(error, Exception):
                    raise
                if not self._failure.done():
                    self._failure.set_exception(error)

    async def _watch(self) -> None:
        while not self._failure.done():
            await asyncio.wait([self._failure], timeout=1)
            if crash := self._app.crash_reason:
                raise RuntimeError("Faust crashed") from crash
        self._failure.result()

    async def _follow_library(self) -> None:
        uses, topic = self._learner.stage_type.uses, LIBRARY.under(self._cluster.prefix)

        def is_used(key: str) -> bool:
            return kind_of(key) in uses

        log, last_offset = LibraryLog(is_used), -1
        async with aclosing(read_to_end(self._cluster, topic, 0, follow=True)) as batches:
            async for records, at_end in batches:
                for record in records:
                    if record.offset <= last_offset:  # the topic was made again
                        log = LibraryLog(is_used)
                    log.read(record.key, record.value)
                    last_offset = record.offset
                if at_end:
                    self._learner.offer(log.library())

    async def _on_assigned(self, *signal: Any, **_: Any) -> None:
        """No heartbeat is sent until this returns, so a long restore here would be thrown out of the group for ever."""
        self._taking_over = asyncio.create_task(self._take_over())

    async def _take_over(self) -> None:
        async with self._exclusively():
            self._pulse.beat(time.time() + RESTORE_S)
            await self._worker.take_over()
            self._pulse.beat()
            self._assigned.set()

    async def _on_revoked(self, *signal: Any, **_: Any) -> None:
        self._assigned.clear()
        if self._taking_over:
            self._taking_over.cancel()
        async with self._exclusively():
            await self._worker.checkpoint()
            self._worker.shares = {}

    async def _on_batch(self, message: Any) -> None:
        await self._assigned.wait()
        # A batch from before a rebalance is dropped: the consumer rewinds to the commit.
        if message.generation_id == self._app.consumer_generation_id and self._app.flow_control.is_active():
            self._worker.accept(message.value)
            self._arrived.set()

    async def _work(self) -> None:
        while True:
            await self._arrived.wait()
            processor = await self._learner.processor()
            async with self._exclusively():
                if await self._worker.take_turns(processor):
                    self._pulse.beat()
            if any(share.inbox for share in self._worker.shares.values()):
                await asyncio.sleep(0)
            else:
                self._arrived.clear()
