"""The embedded runtime: every service in one process, with no Kafka.

Topics are kept in memory and the library in SQLite. Sending a record calls the services that read its topic, and then
those that read their outputs. There are no snapshots, so streams' states end with the process.
"""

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
from kinestream.runtime.keyed_queue import KeyedQueue
from kinestream.runtime.memory_topic import MemoryListener, MemoryTopic
from kinestream.runtime.model_reloader import ModelReloader
from kinestream.runtime.processor import Processor
from kinestream.runtime.streams import MAX_SPAN_S, SILENT_SPANS, Partition
from kinestream.stage import Options
from kinestream.tasks import running
from kinestream.transport.bus import Listener, OffsetRange, Offsets
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX, Topic

POLL_S = 0.2  # How often to look for silent streams, and for changes that other processes made to the library.
TURN_S = 0.02  # The services hand the event loop back after this long.
LOCKED_S = 1.0  # While it serves, it waits this long for a library that another process has locked.
RETENTION_BYTES = 32 * 2**20  # Each topic keeps this much, for subscribers and for teaching from a live stream.
FRAME_RETENTION_BYTES = 128 * 2**20  # A topic of frames needs more room to hold a clip.
MAX_STEP_BYTES = 2048  # About 50 points. Other streams may have a turn after each step.


log = logging.getLogger(__name__)


class Embedded:
    """A `Broker` whose topics have one partition each and keep a few minutes. The services run inside `serving`."""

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
        self._topics = {
            t: MemoryTopic(FRAME_RETENTION_BYTES if t.carries_images else RETENTION_BYTES)
            for t in all_topics().values()
        }
        self._groups: dict[tuple[Topic[BaseModel], str], Listener] = {}
        # There is one of each for every topic. The topics form no cycle, so waiting on these cannot deadlock.
        self._queues: dict[Topic[BaseModel], KeyedQueue] = defaultdict(KeyedQueue)
        self._thread_locks: dict[Topic[BaseModel], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._yield_at = 0.0
        self._reading = asyncio.Lock()
        self._heartbeats = {service: Heartbeat() for service in services}

    @property
    def where(self) -> str:
        return str(self._store.folder.library_file)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once every service is ready."""
        await self.library()
        prefix = self._store.folder.prefix
        reloaders = [
            await asyncio.to_thread(ModelReloader, service, prefix, self._options) for service in self._heartbeats
        ]
        self._services = [(reloader, Partition(0, capacity_factor=DEFAULT_PARTITIONS)) for reloader in reloaders]
        timers = [self._punctuate_forever(*service) for service in self._services]
        async with running(self._reload_and_expire_forever(), *timers, *(reloader.run() for reloader in reloaders)):
            for reloader in reloaders:
                await reloader.processor()
            self._serving = True
            try:
                yield
            finally:
                self._serving = False

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        """Returns once every service has processed them."""
        if not self._serving:
            raise BrokerError("the services are starting or stopping; try again in a moment")
        # A sender that is cancelled must not leave a stage half-way through.
        await asyncio.shield(self._deliver(records))

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        listener = MemoryListener(self._topics[topic], from_start)
        return self._groups.setdefault((topic, group), listener) if group else listener

    async def offset_range(self, topic: Topic[BaseModel]) -> OffsetRange:
        return OffsetRange({0: self._topics[topic].first}, {0: self._topics[topic].end})

    async def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        source, offset = self._topics[topic], starts.get(0)
        while offset is not None:
            await (asyncio.sleep(0) if ends else source.wait_for(offset))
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
        started = {
            reloader.service: reloader.status(self._heartbeats[reloader.service], self._serving)
            for reloader, _ in self._services
        }
        return dict.fromkeys(self._heartbeats, Status()) | started

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        for reloader, partition in self._services:
            reloader.metrics.open_streams.set(len(partition.streams))
        return {reloader.service: reloader.metrics.registry.collect() for reloader, _ in self._services}

    async def flush(self) -> None:
        """Treats every stream as silent, so that its pending events are decided. Call it when the input is over."""
        for service in self._services:
            await self._punctuate(*service, time.time() + SILENT_SPANS * MAX_SPAN_S + 1)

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
            for reloader, _ in self._services:
                reloader.offer(self._library)
        return self._library

    async def _deliver(self, outgoing: Sequence[ProducerRecord]) -> None:
        """Appends records to their topics, and runs the services that read those topics."""
        by_topic = defaultdict(list)
        for record in outgoing:
            by_topic[record.topic].append(record)
        for topic, written in by_topic.items():
            records = self._topics[topic].append(written, int(1000 * time.time()))
            if readers := [service for service in self._services if service[0].input is topic]:
                async with self._queues[topic].turn({record.key for record in records}):
                    for reloader, partition in readers:
                        steps = _steps(await reloader.processor(), partition, records)
                        while await self._take_step(topic, partial(next, steps, None)):
                            pass

    async def _take_step(self, topic: Topic[BaseModel], step: Callable[[], list[ProducerRecord] | None]) -> bool:
        """Runs the step, delivers its outputs, and gives other work a turn. False if there was no step left."""
        # A frame would hold the event loop for too long. For points, a thread costs more than the work.
        if topic.carries_images:
            async with self._thread_locks[topic]:
                outgoing = await asyncio.to_thread(step)
                await self._deliver(outgoing or ())
        elif outgoing := step():
            await self._deliver(outgoing)
        if time.monotonic() > self._yield_at:
            await asyncio.sleep(0)
            self._yield_at = time.monotonic() + TURN_S
        return outgoing is not None

    async def _reload_and_expire_forever(self) -> None:
        while True:
            await self._reload()
            for topic in self._topics.values():
                topic.expire(int(1000 * (time.time() - STREAM_EXPIRY_S)))
            await asyncio.sleep(POLL_S)

    async def _punctuate_forever(self, reloader: ModelReloader, partition: Partition) -> None:
        while True:
            await self._punctuate(reloader, partition, time.time())
            self._heartbeats[reloader.service].beat()
            await asyncio.sleep(POLL_S)

    async def _punctuate(self, reloader: ModelReloader, partition: Partition, now: float) -> None:
        """Runs one service's timer work, which flushes silent streams and forgets expired ones."""

        def punctuate() -> list[ProducerRecord]:
            # A stream whose records are waiting for their turn is not silent.
            waiting = ((key or b"").decode(errors="replace") for key in list(self._queues[reloader.input].busy_keys))
            partition.touch(partition.streams.keys() & set(waiting), now)
            outgoing = processor.punctuate(partition, now)
            partition.changed.clear()  # There are no snapshots to write.
            return outgoing

        if partition.streams:
            processor = await reloader.processor()
            await self._take_step(reloader.input, punctuate)


def _steps(processor: Processor, partition: Partition, records: list[PlainRecord]) -> Iterator[list[ProducerRecord]]:
    """Processes the records lazily, and yields the outputs of each step."""
    for step in _in_steps(records):
        if len(step[0].value) > MAX_STEP_BYTES:
            yield from processor.process_in_pieces(partition, step[0])
        else:
            yield processor.process(partition, step)


def _in_steps(records: Sequence[PlainRecord]) -> Iterator[list[PlainRecord]]:
    """Groups records into steps of up to `MAX_STEP_BYTES`. A larger record is a step by itself."""
    step, size = list[PlainRecord](), 0
    for record in records:
        if step and size + len(record.value) > MAX_STEP_BYTES:
            yield step
            step, size = [], 0
        step.append(record)
        size += len(record.value)
    if step:
        yield step
