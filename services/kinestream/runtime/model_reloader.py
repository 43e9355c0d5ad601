"""Keeps a service's stage in step with the library."""

import asyncio
import logging
from contextlib import suppress

from kinestream.library.entries import kind_of
from kinestream.library.library import Library
from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.monitoring.status import Heartbeat, Status
from kinestream.registry import SERVICES
from kinestream.runtime.processor import Processor
from kinestream.stage import Options

RETRY_S = 30.0  # A fit that failed is tried again after this long, and then after twice as long each time.
SETTINGS_KINDS = frozenset({"stream", "label"})  # Library entries of these kinds are not examples to learn from.

log = logging.getLogger(__name__)


class ModelReloader:
    """Fits a new model in a thread while the old one serves. Changes that arrive during a fit share the next one."""

    def __init__(self, service: str, prefix: str, options: Options) -> None:
        self.service, self._options = service, options
        self.stage_type, self.input = SERVICES[service].stage_type, SERVICES[service].input
        self.metrics = ServiceMetrics()
        self.version: str | None = None  # The version of the library that is serving.
        self._problem: str | None = None  # Why the newest library is not serving.
        self._processor = Processor(self.stage_type(Library(), options), prefix, self.metrics)
        self._newest: Library | None = None
        self._outdated, self._usable = asyncio.Event(), asyncio.Event()

    async def processor(self) -> Processor:
        """Waits until the whole library has been read, and fitted if there is no older model to serve."""
        await self._usable.wait()
        return self._processor

    def status(self, heartbeat: Heartbeat, ready: bool) -> Status:
        """A service whose records are waiting for its first fit has not stalled."""
        return Status(not (self._usable.is_set() and heartbeat.is_overdue), ready, self.version, self._problem)

    def offer(self, library: Library) -> None:
        """Asks for a fit to this library, unless it is the same as the last one offered."""
        if self._newest is not None and library.is_same_as(self._newest):
            return
        self._newest = library
        self._outdated.set()
        if not self._has_model():
            self._usable.clear()

    async def run(self) -> None:
        """Fits each library that is offered, and retries a failed fit. This never returns."""
        retry_s = RETRY_S
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(retry_s if self._problem else None):
                    await self._outdated.wait()
            retry_s = RETRY_S if self._outdated.is_set() else 2 * retry_s
            self._outdated.clear()
            assert self._newest is not None
            await self._fit(self._newest)
            if self._has_model() or not self._outdated.is_set():
                self._usable.set()

    async def _fit(self, library: Library) -> None:
        old = self._processor.stage
        try:
            with self.metrics.fit_time.time():
                stage = await asyncio.to_thread(old.with_library, library, self._options)
        except Exception as error:
            kept = f"it still serves library {self.version}" if self.version else "it recognizes nothing for now"
            self._problem = f"it could not learn library {library.version} ({error!r}), so {kept}"
            self.metrics.fit_failures.inc()
            log.exception("%s: %s", self.service, self._problem)
            return
        if self.version is not None and not library.agrees_with(old.library, stage.uses):
            log.info("%s now serves library %s", self.service, library.version)
        self._processor.stage, self.version, self._problem = stage, library.version, None
        self.metrics.set_library(library)

    def _has_model(self) -> bool:
        """Whether the stage that is serving has learned from anything. If not, records had better wait for the next."""
        stage = self._processor.stage
        learned_from = stage.uses - SETTINGS_KINDS
        return any(kind_of(key) in learned_from for key in stage.library.entries)
