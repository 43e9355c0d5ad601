"""The state that all of the gateway's routes share: the broker, and what this replica knows about it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from prometheus_client import Metric
from starlette.requests import HTTPConnection

from kinestream.engine import Engine
from kinestream.errors import KinestreamError
from kinestream.gateway.attempts import AttemptHistory
from kinestream.gateway.fanout import Fanout
from kinestream.gateway.ingest import Ingest
from kinestream.gateway.rate_limiter import RateLimiter
from kinestream.gateway.stream_registry import StreamRegistry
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
POLL_S = 1.0  # The library is read this often, to notice others' changes and to check the broker.


class AppState:
    """It also reports the gateway's own status and metrics, as a `Monitored`."""

    def __init__(self, broker: Broker, services: Monitored, options: Options, rate: int) -> None:
        self.broker, self.services = broker, services
        self.gateway_metrics, self.rate_limiter, self.streams = GatewayMetrics(), RateLimiter(rate), StreamRegistry()
        self.fanout = Fanout(broker, self.streams.observe, self.gateway_metrics)
        self.ingest, self.attempts = Ingest(self.library), AttemptHistory(broker)
        self._engine = Engine(method=options.method, cache=options.models)
        self._status = Status()
        self._changing = asyncio.Lock()

    @staticmethod
    def of(request: HTTPConnection) -> "AppState":
        state: AppState = request.app.state.gateway
        return state

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Runs the gateway's background tasks. Raises if the library cannot be read at the start."""
        await self.library()
        async with self.fanout.consuming(), running(self._poll(), self.broker.keep_tidy()):
            yield

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        await self.broker.send(records)
        self.gateway_metrics.records_in.inc(len(records))

    async def library(self) -> Library:
        """Reads the current library. That shows that the broker answers, so it also marks the gateway as ready."""
        library = await self.broker.library()
        if library.version != self._status.library:
            self.gateway_metrics.set_library(library)
        self._status = Status(ready=True, library=library.version)
        return library

    async def engine(self) -> Engine:
        """An engine on the current library. It fits a model when it first needs one, so use it in a thread."""
        if not (library := await self.library()).is_same_as(self._engine.library):
            self._engine = self._engine.with_library(library)
        return self._engine

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Makes this replica's changes to the library one at a time, so that each is planned on the one before."""
        async with self._changing:
            yield
            await self.library()

    async def change(self, plan: Plan) -> Changed:
        async with self.changing():
            return (await apply_plan(self.broker, plan))[0]

    async def statuses(self) -> Mapping[str, Status]:
        return {NAME: self._status}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        self.gateway_metrics.open_streams.set(len(self.streams))
        return {NAME: self.gateway_metrics.registry.collect()}

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            try:
                await self.library()
            except KinestreamError:  # A restart would not bring the broker back, so the gateway stays healthy.
                self._status = Status(ready=False, library=self._status.library)
