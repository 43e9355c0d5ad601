"""One stage as a Faust app.

Delivery is at least once. An input's offset is committed only after its outputs and its stream's snapshot
are on the broker, so a crash replays records and never loses them. Any error ends the process.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, cast

from faust import StreamT
from prometheus_client import Metric

from kinestream.library.log import LibraryLog
from kinestream.runtime.kafka.app import App
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.outbox import Outbox
from kinestream.runtime.kafka.snapshots import SnapshotCodec, Snapshots
from kinestream.runtime.kafka.transport import Consumer
from kinestream.runtime.learner import Learner
from kinestream.runtime.records import Outgoing
from kinestream.runtime.status import Status
from kinestream.runtime.streams import Partition
from kinestream.runtime.tasks import running
from kinestream.stage import Options
from kinestream_schemas.topics import LIBRARY, state_topic

CHECKPOINT_S = 1.0
TEND_S = 0.2
STALL_S = 60.0
DRAIN_TIMEOUT_S = 10.0


class KafkaService:
    def __init__(self, service: str, cluster: Cluster, options: Options) -> None:
        self._cluster = cluster
        self._learner = Learner(service, cluster.prefix, options)
        self._input = self._learner.stage_type.reads.under(cluster.prefix)
        self._state_topic = state_topic(cluster.prefix, service)
        self._codec = SnapshotCodec(self._learner.stage_type.state_type)
        self._app = self._make_app(f"{cluster.prefix}.{service}")
        self._outbox: Outbox
        self._owned: dict[int, Snapshots] = {}
        self._committed: dict[int, tuple[int, str]] = {}
        self._assigned = asyncio.Event()
        self._turn = asyncio.Lock()  # a checkpoint must never see a state whose outputs are not yet sent
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._progressed_at = time.time()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once the library is fitted and the group is joined. Cancelling the block drains and commits."""
        with self._cluster.explaining():
            partitions = await self._cluster.ensure_topics({self._state_topic: self._input})
            async with (
                self._cluster.producer() as producer,
                running(self._learner.run(), self._follow_library(), self._watch()),
            ):
                self._outbox = Outbox(producer, partitions)
                await self._learner.processor()
                try:
                    await self._app.start()
                    await self._assigned.wait()
                    yield
                finally:
                    async with asyncio.timeout(DRAIN_TIMEOUT_S):
                        await self._on_revoked()
                        await self._app.stop()

    async def statuses(self) -> Mapping[str, Status]:
        stalled = self._lag() > 0 and time.time() - self._progressed_at > STALL_S
        return {self._learner.service: Status(not stalled, self._assigned.is_set(), self._learner.version)}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        metrics = self._learner.metrics
        metrics.lag.set(self._lag())
        metrics.open_streams.set(sum(len(owned.partition.streams) for owned in self._owned.values()))
        return {self._learner.service: metrics.registry.collect()}

    def _make_app(self, group: str) -> App:
        app = App(group, self._cluster)

        async def consume(stream: StreamT[Any]) -> None:
            async for event in stream.events():
                await self._on_batch(event.message)

        async def tend() -> None:
            await self._tend()

        async def checkpoint() -> None:
            async with self._exclusively():
                await self._checkpoint()

        app.agent(app.topic(self._input, acks=False))(consume)
        app.timer(TEND_S)(tend)
        app.timer(CHECKPOINT_S)(checkpoint)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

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
                self._owned.clear()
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
        log = LibraryLog(self._learner.stage_type.uses)
        async with aclosing(self._cluster.read(LIBRARY.under(self._cluster.prefix), 0, follow=True)) as batches:
            async for records, at_end in batches:
                for record in records:
                    log.read(record.key, record.value)
                if at_end:
                    self._learner.offer(log.library())

    async def _on_assigned(self, *signal: Any, **_: Any) -> None:
        async with self._exclusively():
            numbers = [place.partition for place in self._consumer.assignment()]
            commits = await self._consumer.committed(self._input, numbers) if numbers else {}
            restoring = {}
            for number in numbers:
                note = commits[number].metadata if number in commits else ""
                base = int(note) if note.isdecimal() else 0
                restoring[number] = Snapshots(self._state_topic, self._codec, Partition(number), base)
            await asyncio.gather(*map(self._restore, restoring.values()))
            self._owned, self._progressed_at = restoring, time.time()
            self._assigned.set()

    async def _restore(self, snapshots: Snapshots) -> None:
        await snapshots.restore(self._cluster)
        processor, partition = await self._learner.processor(), snapshots.partition
        if offsets := processor.tickets(partition):
            records = await self._cluster.read_at(self._input, partition.number, offsets)
            await asyncio.to_thread(processor.restore, partition, records)

    async def _on_revoked(self, *signal: Any, **_: Any) -> None:
        self._assigned.clear()
        async with self._exclusively():
            await self._checkpoint()
            self._owned, self._committed = {}, {}

    async def _on_batch(self, message: Any) -> None:
        await self._assigned.wait()
        processor = await self._learner.processor()
        async with self._exclusively():
            # A batch from before a rebalance is dropped: the consumer rewinds to the commit.
            current = message.generation_id == self._app.consumer_generation_id and self._app.flow_control.is_active()
            if current and (owned := self._owned.get(message.partition)):
                await self._send(message.partition, processor.process(owned.partition, message.value))
                self._progressed_at = time.time()

    async def _tend(self) -> None:
        """Silence counts only up to when the broker last said that a partition had nothing more."""
        processor = await self._learner.processor()
        async with self._exclusively():
            for number, owned in self._owned.items():
                progress = self._consumer.progress.get(number)
                if progress and not progress.lag(owned.partition.next_offset):
                    await self._send(number, processor.tend(owned.partition, progress.as_of))
            if not self._lag():
                self._progressed_at = time.time()

    async def _checkpoint(self) -> None:
        # 1. The outputs are on the broker.
        await self._outbox.flush()
        # 2. So are the states that produced them.
        for owned in self._owned.values():
            await owned.save(self._outbox)
        # 3. Only now do the inputs count as read.
        offsets = {n: (o.partition.next_offset, str(o.base)) for n, o in self._owned.items() if o.partition.next_offset}
        if offsets and offsets != self._committed and await self._consumer.commit_with_notes(self._input, offsets):
            self._committed = offsets

    async def _send(self, partition: int, outgoing: list[Outgoing]) -> None:
        by_topic = defaultdict(list)
        for record in outgoing:
            by_topic[record.topic].append(record[1:])
        for topic, records in by_topic.items():
            await self._outbox.send(topic.under(self._cluster.prefix), partition, records)

    def _lag(self) -> int:
        progress = self._consumer.progress if self._owned else {}
        return sum(
            progress[number].lag(owned.partition.next_offset)
            for number, owned in self._owned.items()
            if number in progress
        )
