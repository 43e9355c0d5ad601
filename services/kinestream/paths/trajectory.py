"""`Trajectory`, the recording of one moving point that users teach with and that files are read into."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import BoolArray, Floats, Integers
from kinestream.errors import InputError
from kinestream_schemas.limits import MAX_MESSAGE_POINTS
from kinestream_schemas.trajectories import TICKS_PER_SECOND, Points, TimeUnit

NOMINAL_RATE_HZ = 60.0  # The sample rate that is assumed for a recording with no times.
MESSAGE_POINTS = MAX_MESSAGE_POINTS // 2  # So many fit in one Kafka record, even in 3-D at full precision.


@dataclass(frozen=True, eq=False, init=False)
class Trajectory:
    """Columns of equal length. y points up, and a NaN or None coordinate means that tracking was lost.

    `t` is in seconds unless `time_unit` or the stream's settings say otherwise. A new `stroke` number means
    that the pen was lifted. `stream`, `recording` and `label` are what a file's columns said, if anything.

    >>> len(Trajectory(x=[0, 1, 1], y=[0, 0, 1]))
    3
    """

    x: Floats
    y: Floats
    z: Floats | None
    t: Floats | None
    stroke: Integers | None
    time_unit: TimeUnit | None
    stream: str | None
    recording: str | None
    label: str | None

    def __init__(
        self,
        *,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike | None = None,
        t: ArrayLike | None = None,
        stroke: ArrayLike | None = None,
        time_unit: TimeUnit | None = None,
        stream: str | None = None,
        recording: str | None = None,
        label: str | None = None,
    ) -> None:
        given = {"x": x, "y": y, "z": z, "t": t, "stroke": stroke}
        columns = {name: _column(name, values) for name, values in given.items() if values is not None}
        for name, column in columns.items():
            if len(column) != len(columns["x"]):
                raise InputError(f"x has {len(columns['x'])} values but {name} has {len(column)}")
        if time_unit is not None and time_unit not in TICKS_PER_SECOND:
            raise InputError(f"time_unit is one of {', '.join(TICKS_PER_SECOND)}, not {time_unit!r}")
        vars(self).update(given | columns, time_unit=time_unit, stream=stream, recording=recording, label=label)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def stream_id(self) -> str:
        """The stream whose settings apply to it, and that its events name."""
        return self.stream or "default"

    def replace(self, **changes: Any) -> "Trajectory":
        """A copy with some fields changed."""
        return Trajectory(**(vars(self) | changes))

    def __getitem__(self, points: slice | BoolArray) -> "Trajectory":
        """Some of its points, as in `path[100:160]`."""
        return self.replace(**{name: c[points] for name, c in vars(self).items() if isinstance(c, np.ndarray)})

    def messages(self, size: int = MESSAGE_POINTS, end: bool = True) -> Iterator[Points]:
        """The recording as a sensor would publish it, `size` points at a time."""
        t = nominal_times(len(self)) if self.t is None else self.t
        unit = "s" if self.t is None else self.time_unit
        columns = {"t": t, "x": self.x, "y": self.y, "z": self.z, "stroke": self.stroke}
        for at in range(0, max(len(self), 1), size):
            piece = {name: c[at : at + size].tolist() for name, c in columns.items() if c is not None}
            yield Points(**piece, time_unit=unit, end=end and at + size >= len(self))


def nominal_times(points: int) -> Floats:
    return np.arange(points) / NOMINAL_RATE_HZ


def _column(name: str, values: ArrayLike) -> Floats | Integers:
    try:
        given = np.asarray(values)
        if given.dtype.kind in "mM":
            raise TypeError("it holds dates or durations; give it as numbers of seconds")
        column = given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}") from error
    if column.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not an array of shape {column.shape}")
    if name in ("t", "stroke") and not np.isfinite(column).all():
        raise InputError(f"{name} is missing or not finite at point {np.argmin(np.isfinite(column)) + 1}")
    return column.astype(np.int64) if name == "stroke" else column
