"""Runs each service as a process of its own, and starts it again when it fails or stalls."""

import asyncio
import logging
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import aiohttp
import orjson
from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from kinestream.addresses import LOOPBACK
from kinestream.errors import KinestreamError
from kinestream.launcher.processes import child, free_port
from kinestream.monitoring.status import Heartbeat, Status
from kinestream.registry import SERVICES
from kinestream.tasks import running

RESTART_DELAY_S = 1.0  # This keeps a service that crashes at once from using a whole core.
POLL_S = 0.1  # How often to ask whether the services are ready, while they start.
PROBE_INTERVAL_S = 5.0  # How often to probe each service's health.
PROBE_TIMEOUT = aiohttp.ClientTimeout(total=5)  # A slower answer counts as none.

log = logging.getLogger(__name__)


class Supervisor:
    """It also collects its services' statuses and metrics, so that the gateway's port can show them all."""

    def __init__(
        self,
        command: Callable[[str, int], Sequence[str]],
        environment: Mapping[str, str] | None = None,
        services: Iterable[str] = SERVICES,
    ) -> None:
        """`command` gives the command line for a service and its status port."""
        self._command, self._environment, self._services = command, environment, list(services)
        self._ports: dict[str, int] = {}
        self._has_been_ready = False

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enters once every service is ready. If one exits before that, the whole start fails."""
        async with running(*map(self._keep_running, self._services)):
            while not all(status.ready for status in (await self.statuses()).values()):
                await asyncio.sleep(POLL_S)
            self._has_been_ready = True
            yield

    async def statuses(self) -> Mapping[str, Status]:
        # It is normal for a service not to answer while the system is starting.
        unanswered = Status(healthy=not self._has_been_ready)
        pages = await self._fetch_pages("readyz")
        return {name: Status(**orjson.loads(page)[name]) if page else unanswered for name, page in pages.items()}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        return {
            name: text_string_to_metric_families(page) for name, page in (await self._fetch_pages("metrics")).items()
        }

    async def _keep_running(self, service: str) -> None:
        while True:
            self._ports[service] = free_port()
            async with (
                child(self._command(service, self._ports[service]), env=self._environment) as process,
                running(self._kill_if_stalled(service, process)),
            ):
                code = await process.wait()
            if not self._has_been_ready:
                raise KinestreamError(f"the {service} did not start (exit code {code}); its message is above")
            log.warning("the %s stopped with exit code %d; starting it again", service, code)
            await asyncio.sleep(RESTART_DELAY_S)

    async def _kill_if_stalled(self, service: str, process: Process) -> None:
        """A liveness probe. A start may take long, so silence counts as a stall only after a first answer."""
        heartbeat = Heartbeat()
        while True:
            await asyncio.sleep(PROBE_INTERVAL_S)
            if page := (await self._fetch_pages("healthz", [service]))[service]:
                heartbeat.beat()
            if heartbeat.is_overdue or (page and not orjson.loads(page)[service]["healthy"]):
                log.warning("the %s has stalled", service)
                with suppress(ProcessLookupError):
                    process.kill()

    async def _fetch_pages(self, route: str, services: Sequence[str] = ()) -> dict[str, str]:
        """Each service's page, which is empty if the service does not answer or fails to make it."""

        async def page(service: str) -> str:
            try:
                async with session.get(f"http://{LOOPBACK}:{self._ports[service]}/{route}") as response:
                    return await response.text() if response.status in (200, 503) else ""
            except (KeyError, aiohttp.ClientError, TimeoutError):
                return ""

        services = services or self._services
        async with aiohttp.ClientSession(timeout=PROBE_TIMEOUT) as session:
            return dict(zip(services, await asyncio.gather(*map(page, services)), strict=True))
