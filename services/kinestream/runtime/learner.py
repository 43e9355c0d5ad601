"""Keeps a service's stage in step with the library."""

import asyncio
import logging

from kinestream.library.contents import Library
from kinestream.registry import SERVICES
from kinestream.runtime.metrics import ServiceMetrics
from kinestream.runtime.processor import Processor
from kinestream.runtime.status import Pulse, Status
from kinestream.stage import Options

log = logging.getLogger(__name__)


class Learner:
    """Fits in a thread while the old model serves. Changes that arrive during a fit share the next one."""

    def __init__(self, service: str, prefix: str, options: Options) -> None:
        self.service, self._options = service, options
        self.stage_type, self.input = SERVICES[service].stage_type, SERVICES[service].input
        self.metrics = ServiceMetrics()
        self.version: str | None = None  # of the library that is serving
        self._processor = Processor(self.stage_type(Library(), options), prefix, self.metrics)
        self._newest: Library | None = None
        self._outdated, self._usable = asyncio.Event(), asyncio.Event()

    async def processor(self) -> Processor:
        """Waits until the whole library has been read, and fitted if there is no older model to serve."""
        await self._usable.wait()
        return self._processor

    def status(self, pulse: Pulse, ready: bool) -> Status:
        """Records that wait for a fit are no stall."""
        return Status(not (self._usable.is_set() and pulse.has_stopped), ready, self.version)

    def offer(self, library: Library) -> None:
        if self._newest is not None and library.version == self._newest.version:
            return
        self._newest = library
        self._outdated.set()
        if not self._has_examples():
            self._usable.clear()

    async def run(self) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            assert self._newest is not None
            with self.metrics.fit_time.time():
                stage = await asyncio.to_thread(self._processor.stage.with_library, self._newest, self._options)
            if self.version is not None and not stage.library.agrees_with(self._processor.stage.library, stage.uses):
                log.info("%s now serves library %s", self.service, stage.library.version)
            self._processor.stage, self.version = stage, stage.library.version
            self.metrics.serves(stage.library)
            if self._has_examples() or not self._outdated.is_set():
                self._usable.set()

    def _has_examples(self) -> bool:
        stage = self._processor.stage
        return any(example.kind in stage.uses for example in stage.library.recordings.values())
