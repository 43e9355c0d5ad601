"""Turns a cut recording into an example, or says why it cannot be one."""

from itertools import chain
from math import isnan

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError
from kinestream.paths.idle import moving_span
from kinestream.paths.preprocess import GAP, GAP_ADVICE, STEP, Position, PreprocessState, joined, preprocess
from kinestream.paths.trajectory import Trajectory, nominal_times
from kinestream_schemas.library import Example, StreamSettings
from kinestream_schemas.limits import MAX_EXAMPLE_POINTS
from kinestream_schemas.names import BACKGROUND

INK = 0  # the column of a trace that is 1 where the step to a point was drawn, and 0 where the pen was up
CLOSED = 0.25  # of the extent
KEPT_IDLE_S = 0.5  # at either end of an example


def apply_settings(
    path: Trajectory, settings: StreamSettings, keep_lost: bool = False, cursor: PreprocessState | None = None
) -> Trajectory:
    """The recording with its settings applied. Lost points are left out, or kept as NaN.

    A `cursor` carries a long recording on from one piece to the next.
    """
    times, places = _followed(path, settings, cursor or PreprocessState())
    ready = path_through(None if path.t is None else times, places, path.stroke)
    return ready if keep_lost else ready[~np.isnan(ready.x)]


def trace_with_settings(path: Trajectory, settings: StreamSettings) -> Floats:
    """The trace of `apply_settings`, for those who need no more."""
    points, strokes = _points(_followed(path, settings, PreprocessState())[1]), path.stroke
    if isnan(points.sum()):
        found = ~np.isnan(points[:, 0])
        points, strokes = points[found], None if strokes is None else strokes[found]
    return _inked(points, strokes)


def path_through(times: list[float] | None, places: list[Position], stroke: Integers | None) -> Trajectory:
    x, y, *z = _points(places).T
    return Trajectory(t=times, x=x, y=y, z=z[0] if z else None, stroke=stroke, time_unit="s")


def make_example(label: str, name: str | None, path: Trajectory, settings: StreamSettings) -> Example:
    if len(path) > MAX_EXAMPLE_POINTS:
        raise InputError(f"it has {len(path):,} points, and the limit is {MAX_EXAMPLE_POINTS:,}; split it")
    clean = apply_settings(path, settings)
    if len(clean) < 2:
        raise InputError(f"it has {'only one point' if len(clean) else 'no points'}, so it shows no movement")
    trace = trace_of(clean)
    if not moves(trace):
        raise InputError("all its points are the same, so it shows no movement")
    _, _, links = preprocess(PreprocessState(), next(clean.messages()), settings)
    if GAP in links and STEP not in links:
        raise InputError(f"every step is a gap; {GAP_ADVICE}")
    if label != BACKGROUND:
        trace = trace_of(clean := _without_idle_ends(clean))
    strokes = np.cumsum(trace[:, INK] == 0) - 1  # numbered afresh, so that one drawing has one id
    columns = {"t": clean.t, "x": clean.x, "y": clean.y, "z": clean.z, "stroke": strokes if strokes[-1] else None}
    return Example(
        label=label,
        name=name,
        **{field: column.tolist() for field, column in columns.items() if column is not None},
    )


def trace_of(recording: Example | Trajectory) -> Floats:
    """(points, 1 + axes): the ink column, then the coordinates."""
    axes = [axis for axis in (recording.x, recording.y, recording.z) if axis is not None]
    return _inked(np.array(axes).T, recording.stroke)


def times_of(example: Example) -> Floats:
    """Seconds that never run backward."""
    if example.t is None:
        return nominal_times(len(example.x))
    return np.cumsum(np.maximum(np.diff(example.t, prepend=example.t[0]), 0), dtype=np.float64)


def moves(trace: Floats) -> bool:
    return bool((trace[:, 1:] != trace[:1, 1:]).any())


def ends_meet(trace: Floats) -> bool:
    gap, extent = np.linalg.norm(trace[-1, 1:] - trace[0, 1:]), np.linalg.norm(np.ptp(trace[:, 1:], axis=0))
    return bool(gap <= CLOSED * extent)


def is_closed(trace: Floats) -> bool:
    """One stroke that ends near where it began."""
    return bool(trace[1:, INK].all()) and ends_meet(trace)


def _followed(
    path: Trajectory, settings: StreamSettings, cursor: PreprocessState
) -> tuple[list[float], list[Position]]:
    return joined(preprocess(cursor, points, settings) for points in path.messages(end=False))[:2]


def _points(places: list[Position]) -> Floats:
    """(places, axes). A place that lacks an axis that others have is lost, which is NaN."""
    lengths = set(map(len, places))
    axes = max([2, *lengths])
    if lengths != {axes}:
        places = [place if len(place) == axes else (np.nan,) * axes for place in places]
    return np.fromiter(chain.from_iterable(places), np.float64, axes * len(places)).reshape(-1, axes)


def _inked(points: Floats, strokes: ArrayLike | None) -> Floats:
    trace = np.zeros((len(points), 1 + points.shape[1]))
    trace[1:, INK], trace[:, INK + 1 :] = 1 if strokes is None else np.diff(strokes) == 0, points
    return trace


def _without_idle_ends(path: Trajectory) -> Trajectory:
    """A dot that is a stroke of its own stays, however long it is held."""
    if path.t is None:
        return path
    trace = trace_of(path)
    (sets_off, arrives), lifts = moving_span(trace[:, 1:]), np.flatnonzero(trace[1:, INK] == 0)
    first = min([sets_off, *lifts[:1], int((path.t > path.t[sets_off] - KEPT_IDLE_S).argmax())])
    last = max([arrives, *lifts[-1:] + 1, int(np.flatnonzero(path.t < path.t[arrives] + KEPT_IDLE_S)[-1])])
    return path[first : last + 1]


def axes_of(example: Example) -> int:
    return 2 if example.z is None else 3
