"""Keeps a file's points in a temporary file, so that a trajectory of any length can be read in constant memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError
from kinestream.paths.trajectory import MESSAGE_POINTS, NOMINAL_RATE_HZ, Trajectory
from kinestream.times import in_seconds
from kinestream_schemas.trajectories import TICKS_PER_SECOND, Points, TimeUnit

IN_MEMORY_BYTES = 8 * 2**20  # Most files are smaller than this, and never touch the disk.
COARSE_TICK_S = 0.2  # A clock that advances in steps this long cannot time the points between its steps.
COARSE_CLOCK = (
    "its times barely advance, so they cannot order its points; say how many rows there are a second with --fps, "
    "or if it holds several tracks, name their column with --fields stream=..."
)


class Spool:
    """Rows of 8-byte floats. They are in memory while they are few, and in a nameless temporary file after that."""

    def __init__(self, width: int) -> None:
        self.rows = 0
        self.width, self._file = width, SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def write(self, at: int, rows: Floats | Integers) -> None:
        self.rows = max(self.rows, at + len(rows))
        if 8 * self.width * self.rows > IN_MEMORY_BYTES:
            self._file.rollover()
        self._file.seek(8 * self.width * at)
        self._file.write(rows.astype(np.float64).tobytes())

    def read(self, start: int, stop: int) -> Floats:
        self._file.seek(8 * self.width * start)
        return np.frombuffer(self._file.read(8 * self.width * (stop - start))).reshape(-1, self.width)

    def chunks(self, size: int) -> Iterator[Floats]:
        return (self.read(start, start + size) for start in range(0, self.rows, size))


@dataclass(frozen=True)
class GroupedRows:
    """All of a file's rows, sorted so that each trajectory's are consecutive."""

    spool: Spool
    columns: tuple[str, ...]  # The role of each of the spool's columns. One that is not used has an empty role.
    time_unit: TimeUnit | None
    largest_time: float
    fps: float | None  # The rate of rows that have no times.

    def without(self, role: str) -> "GroupedRows":
        return replace(self, columns=tuple("" if column == role else column for column in self.columns))


@dataclass(frozen=True)
class SpooledTrajectory:
    """One trajectory among those rows, which is read a piece at a time."""

    rows: GroupedRows
    first: int
    length: int
    stream: str | None = None
    recording: str | None = None
    label: str | None = None
    source_columns: Mapping[str, str] = field(default_factory=dict)  # The column that was taken for each role.
    notes: tuple[str, ...] = ()  # What the reader assumed or changed, in sentences for the user.
    shared_tick: float = 0.0  # The clock's step, if several points share each time and its unit is not yet known.

    def __len__(self) -> int:
        return self.length

    @property
    def stream_id(self) -> str:
        return self.stream or "default"

    @property
    def has_times(self) -> bool:
        return "t" in self.rows.columns or self.rows.fps is not None

    def replace(self, **changes: Any) -> "SpooledTrajectory":
        return replace(self, **changes)

    def noting(self, note: str) -> "SpooledTrajectory":
        return replace(self, notes=(*self.notes, note))

    def check_times(self, stream_unit: TimeUnit | None) -> None:
        """Raises now for a time that the services would refuse in the middle of the recording."""
        in_seconds([self.rows.largest_time], self.rows.time_unit or stream_unit)
        if self.shared_tick / TICKS_PER_SECOND[stream_unit or "s"] >= COARSE_TICK_S:
            raise InputError(f"{COARSE_CLOCK}; if its times are not seconds, give --time-unit")

    def whole(self) -> Trajectory:
        path = self._piece(0, self.length)
        return path if self.has_times else path.replace(t=None)

    def pieces(self, size: int = MESSAGE_POINTS) -> Iterator[Trajectory]:
        """Every piece has times. They are nominal ones if the file has none."""
        return (self._piece(start, min(start + size, self.length)) for start in range(0, self.length, size))

    def messages(self) -> Iterator[Points]:
        for number, piece in enumerate(self.pieces(), 1):
            yield from piece.messages(end=number * MESSAGE_POINTS >= self.length)

    def _piece(self, start: int, stop: int) -> Trajectory:
        rows = self.rows
        columns: dict[str, Any] = dict(
            zip(rows.columns, rows.spool.read(self.first + start, self.first + stop).T, strict=True)
        )
        columns.pop("", None)
        columns.setdefault("t", np.arange(start, stop) / (rows.fps or NOMINAL_RATE_HZ))
        return Trajectory(
            **columns, time_unit=rows.time_unit, stream=self.stream, recording=self.recording, label=self.label
        )
