"""Preprocesses a stream's points: applies its settings, and marks where its path breaks.

Live records, files and taught examples all pass through here, so a setting means the same for each. A *run* is the part
of a stream from its start, or from an `end` or a restart of its clock, to the next of those.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import dist, hypot
from operator import sub
from typing import Any

from kinestream.times import RESTART_S, in_seconds
from kinestream_schemas.library import StreamSettings
from kinestream_schemas.limits import MAX_COORDINATE
from kinestream_schemas.trajectories import Points

DEFAULT_MAX_GAP_S = 2.0  # A longer time between two points breaks the path, unless the stream sets `max_gap`.
GAP_ADVICE = "if its times are not seconds set --time-unit, and if the sensor is that slow raise --max-gap"

# A point's transition says how it relates to the point before. An enum's lookups would be too slow for this loop.
STEP = 0  # It continues the stroke.
LIFT = 1  # It is the first point of another stroke.
LOST = 2  # It has no position.
FOUND = 3  # It is the first after lost points, or it has another number of axes.
GAP = 4  # It is the first after a gap in time.
RESTART = 5  # It is the first of a run, whether or not it has a position.

MAX_UNSCREENED_POINTS = 4  # So few points are quicker to examine one by one than to check all together.

Position = tuple[float, ...]  # It is empty when tracking is lost.
Samples = tuple[list[float], list[Position], list[int]]  # Each point's time in seconds, position and transition.


@dataclass(slots=True)
class PreprocessState:
    """A stream's last point."""

    t: float | None = None  # It is None between runs.
    position: Position = ()
    stroke: int = 0


def preprocess(
    state: PreprocessState, points: Points, settings: StreamSettings, received: float | None = None, axes: int = 3
) -> Samples:
    """The record's points on their first `axes` axes. `state` is updated, unless an InputError is raised.

    Time never runs backward within a run: a small step back is a repeated time, a large one a new run.
    The position changes only once the point has left the dead zone around it, so slow drift adds up.
    """
    positions, all_valid = _positions(points, settings, axes)
    count, last_t, last, last_stroke = len(positions), state.t, state.position, state.stroke
    t, unit = points.t, points.time_unit or settings.time_unit
    times = in_seconds(t, unit) if t and count else [received or 0.0] * count
    strokes = points.stroke or [last_stroke]
    dead_zone, max_gap_s = settings.dead_zone, settings.max_gap or DEFAULT_MAX_GAP_S

    # In most records only the first point can be anything but a STEP, so the loop can stop there.
    plain = count > MAX_UNSCREENED_POINTS and all_valid and len(strokes) == 1 and not dead_zone
    plain = plain and _is_steady(last_t, times, max_gap_s)
    transitions = [STEP] * count
    for i in range(1 if plain else count):
        now, position, stroke = times[i], positions[i], strokes[i % len(strokes)]
        if last_t is None or now < last_t - RESTART_S:
            transitions[i] = RESTART
        else:
            if now < last_t:
                times[i] = now = last_t
            if not position:
                transitions[i] = LOST
            elif now - last_t > max_gap_s:
                transitions[i] = GAP
            elif len(position) != len(last):
                transitions[i] = FOUND
            elif stroke != last_stroke:
                transitions[i] = LIFT
            elif dead_zone and dist(position, last) <= dead_zone:
                positions[i] = position = last
        last_t, last, last_stroke = now, position, stroke

    if count:
        state.t, state.position, state.stroke = times[-1], positions[-1], last_stroke
    if points.end:
        state.t = None
    return times, positions, transitions


def joined(records: Iterable[Samples]) -> Samples:
    """The samples of several records, one after another."""
    whole: Samples = [], [], []
    for times, positions, transitions in records:
        whole[0].extend(times)
        whole[1].extend(positions)
        whole[2].extend(transitions)
    return whole


def _positions(points: Points, settings: StreamSettings, axes: int) -> tuple[list[Position], bool]:
    """The positions with the settings applied, and whether one quick check showed that all of them are valid."""
    x: list[Any] = points.x  # On every axis, a lost coordinate is None.
    y: list[Any] = points.y
    z: list[Any] = points.z if axes == 3 else []
    if settings.aspect or settings.mirror:
        x = _scaled(x, (settings.aspect or 1.0) * (-1.0 if settings.mirror else 1.0))
    if settings.y_down:
        y = _scaled(y, -1.0)
    if len(x) == 1:
        return [_valid_position(x[0], y[0], z[0] if z else None)], False
    positions: list[Position] = [*(zip(x, y, z, strict=True) if z else zip(x, y, strict=True))]
    try:
        if hypot(*x, *y, *z) < MAX_COORDINATE / 2:
            return positions, True
    except TypeError:  # A coordinate is None.
        pass
    return [_valid_position(*position) for position in positions], False


def _scaled(axis: list[float | None], scale: float) -> list[float | None]:
    return [None if value is None else value * scale for value in axis]


def _valid_position(x: float | None, y: float | None, z: float | None = None) -> Position:
    if x is None or y is None or not abs(x) + abs(y) + abs(z or 0.0) < MAX_COORDINATE:
        return ()
    return (x, y) if z is None else (x, y, z)


def _is_steady(last_t: float | None, times: list[float], max_gap_s: float) -> bool:
    """Whether the clock only runs forward, and with no gap."""
    if times != sorted(times) or (last_t is not None and times[0] < last_t):
        return False
    return times[-1] - times[0] <= max_gap_s or max(map(sub, times[1:], times)) <= max_gap_s
