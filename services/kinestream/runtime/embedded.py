"""Every service in one process, with no broker, and the library in SQLite."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

from prometheus_client import Metric
from pydantic import BaseModel

from kinestream.errors import BrokerError, LibraryError
from kinestream.library.data_folder import DataFolder
from kinestream.library.folder_library import FolderLibrary
from kinestream.library.library import Change, Library
from kinestream.monitoring.status import Heartbeat, Status
from kinestream.records import PlainRecord, ProducerRecord, Record
from kinestream.registry import SERVICES, all_topics
from kinestream.runtime.memory_topic import MemoryListener, MemoryTopic
from kinestream.runtime.model_reloader import ModelReloader
from kinestream.runtime.processor import Processor
from kinestream.runtime.streams import MAX_SPAN_S, SILENT_SPANS, Partition
from kinestream.runtime.turns import STEP_BYTES, KeyedQueue, in_steps
from kinestream.stage import Options
from kinestream.tasks import running
from kinestream.transport.bus import Listener, OffsetRange, Offsets
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX, Topic

POLL_S = 0.2  # for silence, and for changes that other processes made to the library
TURN_S = 0.02  # The services hand the event loop back after this long.
LOCKED_S = 1.0  # While it serves, it waits this long for a library that another process has locked.
KEPT_BYTES, KEPT_FRAME_BYTES = 32 * 2**20, 128 * 2**20  # of each topic


log = logging.getLogger(__name__)


class Embedded:
    """A broker whose topics have one partition, and keep a few minutes in memory. Services run inside `serving`."""

    def __init__(
        self,
        folder: Path,
        options: Options | None = None,
        prefix: str = DEFAULT_PREFIX,
        services: Iterable[str] = SERVICES,
    ) -> None:
        self.identity = uuid4().hex[:8]
        self._store, self._options = FolderLibrary(DataFolder(folder, prefix)), options or Options()
        self._library, self._is_unreadable = Library(), False
        self._services: list[tuple[ModelReloader, Partition]] = []
        self._serving = False
        self._logs = {
            t: MemoryTopic(KEPT_FRAME_BYTES if t.carries_images else KEPT_BYTES) for t in all_topics().values()
        }
        self._groups: dict[tuple[Topic[BaseModel], str], Listener] = {}
        # There is one of each for every topic. The topics form no cycle, so waiting on these cannot deadlock.
        self._queues: dict[Topic[BaseModel], KeyedQueue] = defaultdict(KeyedQueue)
        self._threads: dict[Topic[BaseModel], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._yield_at = 0.0
        self._reading = asyncio.Lock()
        self._pulses = {service: Heartbeat() for service in services}

    @property
    def where(self) -> str:
        return str(self._store.folder.library_file)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once every service is ready."""
        await self.library()
        prefix = self._store.folder.prefix
        learners = [await asyncio.to_thread(ModelReloader, service, prefix, self._options) for service in self._pulses]
        self._services = [(learner, Partition(0, breadth=DEFAULT_PARTITIONS)) for learner in learners]
        tending = [self._keep_tending(*service) for service in self._services]
        async with running(self._keep_house(), *tending, *(learner.run() for learner in learners)):
            for learner in learners:
                await learner.processor()
            self._serving = True
            try:
                yield
            finally:
                self._serving = False

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        """Returns once every service has processed them."""
        if not self._serving:
            raise BrokerError("the services are starting or stopping; try again in a moment")
        await asyncio.shield(self._deliver(records))  # a sender that goes away must not leave a stage half-way

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        listener = MemoryListener(self._logs[topic], from_start)
        return self._groups.setdefault((topic, group), listener) if group else listener

    async def offset_range(self, topic: Topic[BaseModel]) -> OffsetRange:
        return OffsetRange({0: self._logs[topic].first}, {0: self._logs[topic].end})

    async def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        source, offset = self._logs[topic], starts.get(0)
        while offset is not None:
            await (asyncio.sleep(0) if ends else source.holds(offset))
            if not (batch := source.batch(offset, ends[0] if ends else source.end)):
                return
            offset = batch[-1].offset + 1
            yield batch

    async def library(self, needed: str | None = None) -> Library:
        """While the services run, this is the last library that could be read if the file now cannot."""
        return self._library if self._is_unreadable else await self._reload()

    async def apply(self, change: Change) -> None:
        await asyncio.to_thread(self._store.apply, change)
        await self._reload()

    async def keep_tidy(self) -> None:
        """SQLite erases what is forgotten at once."""

    async def aclose(self) -> None:
        self._groups.clear()

    async def statuses(self) -> Mapping[str, Status]:
        started = {own.service: own.status(self._pulses[own.service], self._serving) for own, _ in self._services}
        return dict.fromkeys(self._pulses, Status()) | started

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        for learner, partition in self._services:
            learner.metrics.open_streams.set(len(partition.streams))
        return {learner.service: learner.metrics.registry.collect() for learner, _ in self._services}

    async def flush(self) -> None:
        """The input is over: every stream is silent from now on."""
        for service in self._services:
            await self._tend(*service, time.time() + SILENT_SPANS * MAX_SPAN_S + 1)

    async def _reload(self) -> Library:
        async with self._reading:  # Otherwise an older library could be offered after a newer one.
            try:
                self._library = await asyncio.to_thread(self._store.read, *([LOCKED_S] if self._services else []))
                self._is_unreadable = False
            except (LibraryError, OSError) as error:
                if not self._services:
                    raise
                log.warning("%s; still serving the library as it was last read", error)
                self._is_unreadable = True
            for learner, _ in self._services:
                learner.offer(self._library)
        return self._library

    async def _deliver(self, outgoing: Sequence[ProducerRecord]) -> None:
        by_topic = defaultdict(list)
        for record in outgoing:
            by_topic[record.topic].append(record)
        for topic, written in by_topic.items():
            records = self._logs[topic].append(written, int(1000 * time.time()))
            if readers := [service for service in self._services if service[0].input is topic]:
                async with self._queues[topic].turn({record.key for record in records}):
                    for learner, partition in readers:
                        steps = _steps(await learner.processor(), partition, records)
                        while await self._take_step(topic, partial(next, steps, None)):
                            pass

    async def _take_step(self, topic: Topic[BaseModel], step: Callable[[], list[ProducerRecord] | None]) -> bool:
        """Runs the step, delivers its outputs, and gives other work a turn. False if there was no step left."""
        # A frame would hold the event loop for too long. For points, a thread costs more than the work.
        if topic.carries_images:
            async with self._threads[topic]:
                outgoing = await asyncio.to_thread(step)
                await self._deliver(outgoing or ())
        elif outgoing := step():
            await self._deliver(outgoing)
        if time.monotonic() > self._yield_at:
            await asyncio.sleep(0)
            self._yield_at = time.monotonic() + TURN_S
        return outgoing is not None

    async def _keep_house(self) -> None:
        while True:
            await self._reload()
            for kept in self._logs.values():
                kept.expire(int(1000 * (time.time() - STREAM_EXPIRY_S)))
            await asyncio.sleep(POLL_S)

    async def _keep_tending(self, learner: ModelReloader, partition: Partition) -> None:
        while True:
            await self._tend(learner, partition, time.time())
            self._pulses[learner.service].beat()
            await asyncio.sleep(POLL_S)

    async def _tend(self, learner: ModelReloader, partition: Partition, now: float) -> None:
        def punctuate() -> list[ProducerRecord]:
            # A stream whose records are waiting for their turn is not silent.
            waiting = ((key or b"").decode(errors="replace") for key in list(self._queues[learner.input].busy_keys))
            partition.heard(partition.streams.keys() & set(waiting), now)
            outgoing = processor.punctuate(partition, now)
            partition.changed.clear()  # There are no snapshots to write.
            return outgoing

        if partition.streams:
            processor = await learner.processor()
            await self._take_step(learner.input, punctuate)


def _steps(processor: Processor, partition: Partition, records: list[PlainRecord]) -> Iterator[list[ProducerRecord]]:
    for step in in_steps(records):
        if len(step[0].value) > STEP_BYTES:
            yield from processor.process_in_pieces(partition, step[0])
        else:
            yield processor.process(partition, step)
