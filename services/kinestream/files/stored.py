"""A trajectory of any length, read a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinestream.files.spool import Spool
from kinestream.paths.trajectory import MESSAGE_POINTS, NOMINAL_RATE_HZ, Trajectory
from kinestream.times import in_seconds
from kinestream_schemas.trajectories import Points, TimeUnit


@dataclass(frozen=True)
class Rows:
    """All of a file's, with each trajectory's together."""

    spool: Spool
    columns: tuple[str, ...]
    time_unit: TimeUnit | None
    largest_time: float
    fps: float | None  # for rows with no times


@dataclass(frozen=True)
class StoredPath:
    rows: Rows
    first: int
    length: int
    stream: str | None = None
    recording: str | None = None
    label: str | None = None

    def __len__(self) -> int:
        return self.length

    @property
    def stream_id(self) -> str:
        return self.stream or "default"

    @property
    def has_times(self) -> bool:
        return "t" in self.rows.columns or self.rows.fps is not None

    def replace(self, **changes: Any) -> "StoredPath":
        return replace(self, **changes)

    def check_times(self, stream_unit: TimeUnit | None) -> None:
        """Refuses now what the services would refuse half-way."""
        in_seconds([self.rows.largest_time], self.rows.time_unit or stream_unit)

    def whole(self) -> Trajectory:
        path = self._piece(0, self.length)
        return path if self.has_times else path.replace(t=None)

    def pieces(self, size: int = MESSAGE_POINTS) -> Iterator[Trajectory]:
        """Each has times, if only nominal ones."""
        return (self._piece(start, min(start + size, self.length)) for start in range(0, self.length, size))

    def messages(self) -> Iterator[Points]:
        for number, piece in enumerate(self.pieces(), 1):
            yield from piece.messages(end=number * MESSAGE_POINTS >= self.length)

    def _piece(self, start: int, stop: int) -> Trajectory:
        rows = self.rows
        columns: dict[str, Any] = dict(
            zip(rows.columns, rows.spool.read(self.first + start, self.first + stop).T, strict=True)
        )
        columns.setdefault("t", np.arange(start, stop) / (rows.fps or NOMINAL_RATE_HZ))
        return Trajectory(
            **columns, time_unit=rows.time_unit, stream=self.stream, recording=self.recording, label=self.label
        )
