"""Turns a recording of one movement into a library example or a trace, or says why it cannot be an example.

A trace is an array (points, 1 + axes) that has a pen-down flag and then the coordinates.
"""

from dataclasses import dataclass
from itertools import chain
from math import isnan

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import BoolArray, Floats, Integers
from kinestream.errors import InputError
from kinestream.paths.preprocess import GAP, GAP_ADVICE, STEP, Position, PreprocessState, joined, preprocess
from kinestream.paths.trajectory import Trajectory, nominal_times
from kinestream_schemas.library import Example, StreamSettings
from kinestream_schemas.limits import MAX_EXAMPLE_POINTS
from kinestream_schemas.names import BACKGROUND

PEN_DOWN = 0  # The column of a trace that is 1 where the step to a point was drawn, and 0 where the pen was up.


@dataclass(frozen=True)
class ExampleTuning:
    max_closing_gap: float = 0.25  # A path is closed if its ends are within this share of its extent.
    idle_radius: float = 0.04  # An end of a recording is idle while it stays within this share of the extent.
    kept_idle_s: float = 0.5  # An example keeps this much idle time at either end, and the rest is trimmed.
    min_relative_extent: float = 1e-14  # An extent below this share of the coordinates is only rounding error.
    max_lost_share: float = 1 / 3  # If one dropout spans more of a path's length, its shape is unknown.


EXAMPLES = ExampleTuning()


def apply_settings(
    path: Trajectory, settings: StreamSettings, keep_lost: bool = False, preprocess_state: PreprocessState | None = None
) -> Trajectory:
    """The recording with its settings applied. Lost points are left out, or kept as NaN.

    A `preprocess_state` carries a long recording on from one piece to the next.
    """
    times, positions = _preprocessed(path, settings, preprocess_state or PreprocessState())
    ready = path_through(None if path.t is None else times, positions, path.stroke)
    return ready if keep_lost else ready[~np.isnan(ready.x)]


def trace_with_settings(path: Trajectory, settings: StreamSettings) -> Floats:
    """The trace of what `apply_settings` returns. This is quicker, since it builds no Trajectory."""
    points, strokes = _points(_preprocessed(path, settings, PreprocessState())[1]), path.stroke
    if isnan(points.sum()):
        found = ~np.isnan(points[:, 0])
        points, strokes = points[found], None if strokes is None else strokes[found]
    return _as_trace(points, strokes)


def path_through(times: list[float] | None, positions: list[Position], stroke: Integers | None) -> Trajectory:
    """The Trajectory through positions that `preprocess` returned."""
    x, y, *z = _points(positions).T
    return Trajectory(t=times, x=x, y=y, z=z[0] if z else None, stroke=stroke, time_unit="s")


def make_example(label: str, name: str | None, path: Trajectory, settings: StreamSettings) -> Example:
    if len(path) > MAX_EXAMPLE_POINTS:
        raise InputError(f"it has {len(path):,} points, and the limit is {MAX_EXAMPLE_POINTS:,}; split it")
    with_lost = apply_settings(path, settings, keep_lost=True)
    found = ~np.isnan(with_lost.x)
    clean = with_lost[found]
    if len(clean) < 2:
        raise InputError(f"it has {'only one point' if len(clean) else 'no points'}, so it shows no movement")
    trace = trace_of(clean)
    if np.all(np.ptp(trace[:, 1:], axis=0) <= EXAMPLES.min_relative_extent * np.abs(trace[:, 1:]).max(axis=0)):
        raise InputError("all its points are the same, so it shows no movement")
    _, _, transitions = preprocess(PreprocessState(), next(clean.messages()), settings)
    if GAP in transitions and STEP not in transitions:
        raise InputError(f"every step is a gap; {GAP_ADVICE}")
    if label != BACKGROUND:
        _check_lost_share(trace, found)
        trace = trace_of(clean := _without_idle_ends(clean))
    strokes = np.cumsum(trace[:, PEN_DOWN] == 0) - 1  # Renumbered, so that the same drawing always has the same id.
    columns = {"t": clean.t, "x": clean.x, "y": clean.y, "z": clean.z, "stroke": strokes if strokes[-1] else None}
    return Example(
        label=label,
        name=name,
        **{field: column.tolist() for field, column in columns.items() if column is not None},
    )


def trace_of(recording: Example | Trajectory) -> Floats:
    """(points, 1 + axes): the pen-down flag, then the coordinates."""
    axes = [axis for axis in (recording.x, recording.y, recording.z) if axis is not None]
    return _as_trace(np.array(axes).T, recording.stroke)


def times_of(example: Example) -> Floats:
    """Each point's seconds since the first. They never run backward."""
    if example.t is None:
        return nominal_times(len(example.x))
    return np.cumsum(np.maximum(np.diff(example.t, prepend=example.t[0]), 0), dtype=np.float64)


def moves(trace: Floats) -> bool:
    return bool((trace[:, 1:] != trace[:1, 1:]).any())


def ends_meet(trace: Floats) -> bool:
    gap, extent = np.linalg.norm(trace[-1, 1:] - trace[0, 1:]), np.linalg.norm(np.ptp(trace[:, 1:], axis=0))
    return bool(gap <= EXAMPLES.max_closing_gap * extent)


def is_closed(trace: Floats) -> bool:
    """Whether it is one stroke that ends near where it began."""
    return bool(trace[1:, PEN_DOWN].all()) and ends_meet(trace)


def moving_span(points: Floats) -> tuple[int, int]:
    """The last idle point at the start of a recording, and the first at its end. points: (points, axes)."""
    radius = EXAMPLES.idle_radius * np.linalg.norm(np.ptp(points, axis=0))
    leading, trailing = (np.argmax(np.linalg.norm(way - way[0], axis=1) > radius) for way in (points, points[::-1]))
    return int(leading) - 1, len(points) - int(trailing)


def _preprocessed(
    path: Trajectory, settings: StreamSettings, preprocess_state: PreprocessState
) -> tuple[list[float], list[Position]]:
    return joined(preprocess(preprocess_state, points, settings) for points in path.messages(end=False))[:2]


def _points(positions: list[Position]) -> Floats:
    """(positions, axes). A position that lacks an axis that others have counts as lost, and becomes NaN."""
    lengths = set(map(len, positions))
    axes = max([2, *lengths])
    if lengths != {axes}:
        positions = [position if len(position) == axes else (np.nan,) * axes for position in positions]
    return np.fromiter(chain.from_iterable(positions), np.float64, axes * len(positions)).reshape(-1, axes)


def _as_trace(points: Floats, strokes: ArrayLike | None) -> Floats:
    trace = np.zeros((len(points), 1 + points.shape[1]))
    trace[1:, PEN_DOWN], trace[:, PEN_DOWN + 1 :] = 1 if strokes is None else np.diff(strokes) == 0, points
    return trace


def _check_lost_share(trace: Floats, found: BoolArray) -> None:
    """Refuses a path of which one dropout hides much. `found` marks the points that the trace has."""
    lengths = np.linalg.norm(np.diff(trace[:, 1:], axis=0), axis=1) * trace[1:, PEN_DOWN]
    lost = lengths[np.diff(np.flatnonzero(found)) > 1].max(initial=0)
    if lost > EXAMPLES.max_lost_share * lengths.sum():
        share = lost / lengths.sum()
        raise InputError(f"tracking was lost over {share:.0%} of its length, so its shape is unknown; record it again")


def _without_idle_ends(path: Trajectory) -> Trajectory:
    """Trims the idle time at both ends. A dot that is a stroke of its own stays, however long it is held."""
    if path.t is None:
        return path
    trace = trace_of(path)
    starts_moving, stops_moving = moving_span(trace[:, 1:])
    lifts, kept_s = np.flatnonzero(trace[1:, PEN_DOWN] == 0), EXAMPLES.kept_idle_s
    first = min([starts_moving, *lifts[:1], int((path.t > path.t[starts_moving] - kept_s).argmax())])
    last = max([stops_moving, *lifts[-1:] + 1, int(np.flatnonzero(path.t < path.t[stops_moving] + kept_s)[-1])])
    return path[first : last + 1]


def axes_of(example: Example) -> int:
    return 2 if example.z is None else 3
