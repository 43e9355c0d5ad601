"""What a process can say about its services."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from prometheus_client import Metric

STALL_S = 60.0


@dataclass(frozen=True)
class Status:
    healthy: bool = True
    ready: bool = False
    library: str | None = None  # the version that is serving
    problem: str | None = None  # why that is not the newest version


class Heartbeat:
    """When a service last got on, or knew that it had nothing to do."""

    def __init__(self) -> None:
        self._at: float | None = None  # None until it begins

    def beat(self, at: float | None = None) -> None:
        """Now, or at another moment if that is later than the last."""
        self._at = time.time() if at is None else max(self._at or time.time(), at)

    @property
    def has_stopped(self) -> bool:
        return self._at is not None and time.time() - self._at > STALL_S


class Monitored(Protocol):
    """One service or several. Both methods answer by service name."""

    async def statuses(self) -> Mapping[str, Status]: ...
    async def metrics(self) -> Mapping[str, Iterable[Metric]]: ...
