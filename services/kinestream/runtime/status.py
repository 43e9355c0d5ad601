"""What a process can say about its services."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from prometheus_client import Metric


@dataclass(frozen=True)
class Status:
    healthy: bool = True
    ready: bool = False
    library: str | None = None  # the version that is serving


class Monitored(Protocol):
    """One service or several. Both methods answer by service name."""

    async def statuses(self) -> Mapping[str, Status]: ...
    async def metrics(self) -> Mapping[str, Iterable[Metric]]: ...
