"""What the routes share: the broker, and what this replica knows of it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from prometheus_client import Metric
from starlette.requests import HTTPConnection

from kinestream.engine import Engine
from kinestream.errors import KinestreamError
from kinestream.gateway.attempts import Attempts
from kinestream.gateway.feed import Feed
from kinestream.gateway.intake import Intake
from kinestream.gateway.rates import Rates
from kinestream.gateway.sources import Sources
from kinestream.library.library import Library
from kinestream.monitoring.metrics import GatewayMetrics
from kinestream.monitoring.status import Monitored, Status
from kinestream.records import ProducerRecord
from kinestream.stage import Options
from kinestream.tasks import running
from kinestream.teaching import Plan, apply_plan
from kinestream.transport.bus import Broker
from kinestream_schemas.gateway import Changed

NAME = "gateway"
POLL_S = 1.0  # for the broker's health, and for changes that others made to the library


class System:
    def __init__(self, broker: Broker, services: Monitored, options: Options, rate: int) -> None:
        self.broker, self.services = broker, services
        self.measures, self.rates, self.sources = GatewayMetrics(), Rates(rate), Sources()
        self.feed = Feed(broker, self.sources.observe, self.measures)
        self.intake, self.attempts = Intake(self.library), Attempts(broker)
        self._engine = Engine(method=options.method, cache=options.models)
        self._status = Status()
        self._changing = asyncio.Lock()

    @staticmethod
    def of(request: HTTPConnection) -> "System":
        system: System = request.app.state.system
        return system

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        await self.library()
        async with self.feed.following(), running(self._poll(), self.broker.keep_tidy()):
            yield

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        await self.broker.send(records)
        self.measures.records_in.inc(len(records))

    async def library(self) -> Library:
        library = await self.broker.library()
        if library.version != self._status.library:
            self.measures.serves(library)
        self._status = Status(ready=True, library=library.version)
        return library

    async def engine(self) -> Engine:
        """On the current library. It fits a model only when one is needed, so call it in a thread."""
        if not (library := await self.library()).is_same_as(self._engine.library):
            self._engine = self._engine.with_library(library)
        return self._engine

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Changes through this gateway are made one at a time, so that each is planned with the one before in view."""
        async with self._changing:
            yield
            await self.library()

    async def change(self, plan: Plan) -> Changed:
        async with self.changing():
            return (await apply_plan(self.broker, plan))[0]

    async def statuses(self) -> Mapping[str, Status]:
        return {NAME: self._status}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        self.measures.open_streams.set(len(self.sources))
        return {NAME: self.measures.registry.collect()}

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            try:
                await self.library()
            except KinestreamError:  # starting it again would not bring the broker back, so it stays healthy
                self._status = Status(ready=False, library=self._status.library)
