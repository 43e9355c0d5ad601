"""Every service in one process, with no broker, and the library in SQLite."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

from prometheus_client import Metric
from pydantic import BaseModel

from kinestream.errors import BrokerError
from kinestream.library.contents import Change, Library
from kinestream.library.sqlite import SqliteLibrary
from kinestream.registry import SERVICES
from kinestream.runtime.bus import Extent, Listener, Offsets
from kinestream.runtime.learner import Learner
from kinestream.runtime.logs import Log, LogListener
from kinestream.runtime.records import Outgoing, Record
from kinestream.runtime.status import Pulse, Status
from kinestream.runtime.streams import Partition
from kinestream.runtime.tasks import running
from kinestream.stage import Options
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX, FRAMES, TOPICS, Topic

POLL_S = 0.2  # for silence, and for changes that other processes made to the library
KEPT_BYTES, KEPT_FRAME_BYTES = 32 * 2**20, 128 * 2**20  # of each topic


class Embedded:
    """A broker whose topics have one partition, and keep a few minutes in memory. Services run inside `serving`."""

    def __init__(self, folder: Path, options: Options | None = None) -> None:
        self.identity = uuid4().hex[:8]
        self._store, self._options = SqliteLibrary(folder), options or Options()
        self._services: list[tuple[Learner, Partition]] = []
        self._serving = False
        self._logs = {topic: Log(KEPT_FRAME_BYTES if topic is FRAMES else KEPT_BYTES) for topic in TOPICS.values()}
        self._groups: dict[tuple[Topic[BaseModel], str], Listener] = {}
        # One for each topic, so that points never wait for video. The topics form no cycle, so neither do these.
        self._turns: dict[Topic[BaseModel], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reading = asyncio.Lock()
        self._pulses = {service: Pulse() for service in SERVICES}

    @property
    def where(self) -> str:
        return str(self._store.path)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once every service is ready."""
        learners = [await asyncio.to_thread(Learner, service, DEFAULT_PREFIX, self._options) for service in SERVICES]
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

    async def send(self, records: Sequence[Outgoing]) -> None:
        """Returns once every service has processed them."""
        if not self._serving:
            raise BrokerError("the services are starting or stopping; try again in a moment")
        await asyncio.shield(self._deliver(records))  # a sender that goes away must not leave a stage half-way

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        listener = LogListener(self._logs[topic], from_start)
        return self._groups.setdefault((topic, group), listener) if group else listener

    async def extent(self, topic: Topic[BaseModel]) -> Extent:
        return Extent({0: self._logs[topic].first}, {0: self._logs[topic].end})

    async def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        log, offset = self._logs[topic], starts.get(0)
        while offset is not None:
            await (asyncio.sleep(0) if ends else log.holds(offset))
            if not (batch := log.batch(offset, ends[0] if ends else log.end)):
                return
            offset = batch[-1].offset + 1
            yield batch

    async def library(self, needed: str | None = None) -> Library:
        async with self._reading:  # or an older library could be offered after a newer one
            library = await asyncio.to_thread(self._store.read)
            for learner, _ in self._services:
                learner.offer(library)
        return library

    async def apply(self, change: Change) -> None:
        await asyncio.to_thread(self._store.apply, change)
        await self.library()

    async def aclose(self) -> None:
        self._groups.clear()

    async def statuses(self) -> Mapping[str, Status]:
        started = {own.service: own.status(self._pulses[own.service], self._serving) for own, _ in self._services}
        return dict.fromkeys(SERVICES, Status()) | started

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        for learner, partition in self._services:
            learner.metrics.open_streams.set(len(partition.streams))
        return {learner.service: learner.metrics.registry.collect() for learner, _ in self._services}

    async def flush(self) -> None:
        """The input is over: every stream is silent from now on."""
        for service in self._services:
            await self._tend(*service, time.time() + 60)

    async def _deliver(self, outgoing: Sequence[Outgoing]) -> None:
        by_topic = defaultdict(list)
        for record in outgoing:
            by_topic[record.topic].append(record)
        for topic, written in by_topic.items():
            async with self._turns[topic]:
                records = self._logs[topic].append(written, int(1000 * time.time()))
                for learner, partition in self._services:
                    if learner.input is topic:
                        await self._work(topic, partial((await learner.processor()).process, partition, records))

    async def _work(self, topic: Topic[BaseModel], work: Callable[[], list[Outgoing]]) -> None:
        # Video would hold the loop for too long. For points, a thread costs more than the work.
        await self._deliver(await asyncio.to_thread(work) if topic is FRAMES else work())

    async def _keep_house(self) -> None:
        while True:
            await self.library()
            for log in self._logs.values():
                log.expire(int(1000 * (time.time() - STREAM_EXPIRY_S)))
            await asyncio.sleep(POLL_S)

    async def _keep_tending(self, learner: Learner, partition: Partition) -> None:
        while True:
            await self._tend(learner, partition, time.time())
            self._pulses[learner.service].beat()
            await asyncio.sleep(POLL_S)

    async def _tend(self, learner: Learner, partition: Partition, now: float) -> None:
        if partition.streams:
            async with self._turns[topic := learner.input]:
                await self._work(topic, partial((await learner.processor()).tend, partition, now))
                partition.changed.clear()  # there are no snapshots to write
