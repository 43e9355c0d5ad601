"""Every service in one process, with no broker, and the library in SQLite."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from prometheus_client import Metric
from pydantic import BaseModel

from kinestream.library.contents import Change, Library
from kinestream.library.sqlite import SqliteLibrary
from kinestream.runtime.bus import Delivery, Listener
from kinestream.runtime.learner import Learner
from kinestream.runtime.records import Headers, Outgoing, Record
from kinestream.runtime.services import SERVICES
from kinestream.runtime.status import Status
from kinestream.runtime.streams import Partition
from kinestream.runtime.tasks import running
from kinestream.stage import Options
from kinestream_schemas.topics import DEFAULT_PREFIX, FRAMES, Topic

POLL_S = 0.2  # for silence, and for changes that other processes made to the library


class _Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: Headers
    partition: int = 0


class _Listener:
    def __init__(self, queues: dict[object, asyncio.Queue[Record]], group: str | None) -> None:
        self._queues = queues
        self._queue = queues.setdefault(group or self, asyncio.Queue())

    async def receive(self) -> Delivery:
        return Delivery(await self._queue.get(), is_history=False)

    async def claim(self, record: Record) -> bool:
        return True

    async def aclose(self) -> None:
        self._queues.pop(self, None)  # a group's queue stays, and goes on filling


class Embedded:
    """A bus whose topics have one partition and keep nothing. Services run only inside `serving`."""

    def __init__(self, folder: Path, options: Options | None = None) -> None:
        self._store, self._options = SqliteLibrary(folder), options or Options()
        self._services: list[tuple[Learner, Partition]] = []
        self._offsets: Counter[Topic[BaseModel]] = Counter()
        self._queues: dict[Topic[BaseModel], dict[object, asyncio.Queue[Record]]] = defaultdict(dict)
        self._turn = asyncio.Lock()

    @property
    def where(self) -> str:
        return str(self._store.path)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once every service is ready."""
        learners = [await asyncio.to_thread(Learner, service, DEFAULT_PREFIX, self._options) for service in SERVICES]
        self._services = [(learner, Partition(0)) for learner in learners]
        async with running(self._tend(), *(learner.run() for learner in learners)):
            for learner in learners:
                await learner.processor()
            yield

    async def send(self, records: Sequence[Outgoing]) -> None:
        async with self._turn:
            await self._deliver(records)
        await asyncio.sleep(0)  # nothing above need have waited, and listeners deserve a turn

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        return _Listener(self._queues[topic], group)

    async def library(self) -> Library:
        library = await asyncio.to_thread(self._store.read)
        for learner, _ in self._services:
            learner.offer(library)
        return library

    async def apply(self, change: Change) -> None:
        await asyncio.to_thread(self._store.apply, change)
        await self.library()

    async def aclose(self) -> None:
        self._queues.clear()

    async def statuses(self) -> Mapping[str, Status]:
        started = {
            learner.service: Status(ready=learner.version is not None, library=learner.version)
            for learner, _ in self._services
        }
        return dict.fromkeys(SERVICES, Status()) | started

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        for learner, partition in self._services:
            learner.metrics.open_streams.set(len(partition.streams))
        return {learner.service: learner.metrics.registry.collect() for learner, _ in self._services}

    async def settle(self) -> None:
        """The input is over: every stream is silent from now on."""
        await self._tend_once(time.time() + 60)

    async def _deliver(self, outgoing: Sequence[Outgoing]) -> None:
        by_topic: dict[Topic[BaseModel], list[Record]] = defaultdict(list)
        now_ms = int(1000 * time.time())
        for topic, key, value, headers in outgoing:
            record = _Record(self._offsets[topic], now_ms, key, value, headers)
            self._offsets[topic] += 1
            by_topic[topic].append(record)
            for queue in self._queues[topic].values():
                queue.put_nowait(record)
        for learner, partition in self._services:
            if records := by_topic.get(learner.stage_type.reads):
                work = partial((await learner.processor()).process, partition, records)
                # Video would hold the loop for too long. For points, a thread costs more than the work.
                await self._deliver(await asyncio.to_thread(work) if learner.stage_type.reads is FRAMES else work())

    async def _tend(self) -> None:
        while True:
            await self.library()
            await self._tend_once(time.time())
            await asyncio.sleep(POLL_S)

    async def _tend_once(self, now: float) -> None:
        async with self._turn:
            for learner, partition in self._services:
                await self._deliver((await learner.processor()).tend(partition, now))
                partition.changed.clear()  # there are no snapshots to write
