"""The health and readiness of services, which /healthz and /readyz report."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from prometheus_client import Metric

STALL_S = 60.0  # A service is unhealthy once it has had work and made no progress for this long.


@dataclass(frozen=True)
class Status:
    healthy: bool = True  # False if it has stalled, and should be restarted.
    ready: bool = False  # Whether it is processing records.
    library: str | None = None  # The version of the library that is serving.
    problem: str | None = None  # Why that is not the newest version.


class Heartbeat:
    """When a service last made progress, or knew that it had nothing to do."""

    def __init__(self) -> None:
        self._at: float | None = None  # None until the first beat.

    def beat(self, at: float | None = None) -> None:
        """Records progress now. If `at` is given, it records that time instead, unless the last beat was later."""
        self._at = time.time() if at is None else max(self._at or time.time(), at)

    @property
    def is_overdue(self) -> bool:
        return self._at is not None and time.time() - self._at > STALL_S


class Monitored(Protocol):
    """One service or several. Both methods answer by service name."""

    async def statuses(self) -> Mapping[str, Status]: ...
    async def metrics(self) -> Mapping[str, Iterable[Metric]]: ...
