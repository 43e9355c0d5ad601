"""Follows a stream point by point: applies its settings and finds where its path breaks.

Live records, files and taught examples all pass through here, so a setting means the same for each.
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

DEFAULT_MAX_GAP_S = 2.0
GAP_ADVICE = "if its times are not seconds set --time-unit, and if the sensor is that slow raise --max-gap"

# A point's link: how it relates to the one before. Not an enum, whose lookups are slow for so hot a loop.
STEP = 0
LIFT = 1  # the first point of another stroke
LOST = 2  # it has no position
FOUND = 3  # the first after lost points, or with another number of axes
GAP = 4  # the first after a gap in time
RESTART = 5  # the first of a run, whether or not it has a position

FEW = 4  # points, which it is quicker to examine than to screen

Position = tuple[float, ...]  # empty when lost
Samples = tuple[list[float], list[Position], list[int]]  # each point's seconds, position and link


@dataclass(slots=True)
class PreprocessState:
    """Where a stream was last seen."""

    t: float | None = None  # None between runs
    position: Position = ()
    stroke: int = 0


def preprocess(
    cursor: PreprocessState, points: Points, settings: StreamSettings, received: float | None = None, axes: int = 3
) -> Samples:
    """The points on their first `axes` axes. On an InputError the cursor is as it was.

    Time never runs backward within a run: a small step back is a repeated time, a large one a new run.
    The position changes only once the point has left the dead zone around it, so slow drift adds up.
    """
    positions, screened = _positions(points, settings, axes)
    count, last_t, last, last_stroke = len(positions), cursor.t, cursor.position, cursor.stroke
    t, unit = points.t, points.time_unit or settings.time_unit
    times = in_seconds(t, unit) if t and count else [received or 0.0] * count
    strokes = points.stroke or [last_stroke]
    dead_zone, max_gap_s = settings.dead_zone, settings.max_gap or DEFAULT_MAX_GAP_S

    # In most records nothing can happen after the first point.
    plain = count > FEW and screened and len(strokes) == 1 and not dead_zone and _ticks(last_t, times, max_gap_s)
    links = [STEP] * count
    for i in range(1 if plain else count):
        now, position, stroke = times[i], positions[i], strokes[i % len(strokes)]
        if last_t is None or now < last_t - RESTART_S:
            links[i] = RESTART
        else:
            if now < last_t:
                times[i] = now = last_t
            if not position:
                links[i] = LOST
            elif now - last_t > max_gap_s:
                links[i] = GAP
            elif len(position) != len(last):
                links[i] = FOUND
            elif stroke != last_stroke:
                links[i] = LIFT
            elif dead_zone and dist(position, last) <= dead_zone:
                positions[i] = position = last
        last_t, last, last_stroke = now, position, stroke

    if count:
        cursor.t, cursor.position, cursor.stroke = times[-1], positions[-1], last_stroke
    if points.end:
        cursor.t = None
    return times, positions, links


def joined(records: Iterable[Samples]) -> Samples:
    whole: Samples = [], [], []
    for times, positions, links in records:
        whole[0].extend(times)
        whole[1].extend(positions)
        whole[2].extend(links)
    return whole


def _positions(points: Points, settings: StreamSettings, axes: int) -> tuple[list[Position], bool]:
    """Also whether they were screened together, and all are known on every axis."""
    x: list[Any] = points.x  # None where it is lost, as in the others
    y: list[Any] = points.y
    z: list[Any] = points.z if axes == 3 else []
    if settings.aspect or settings.mirror:
        x = _scaled(x, (settings.aspect or 1.0) * (-1.0 if settings.mirror else 1.0))
    if settings.y_down:
        y = _scaled(y, -1.0)
    if len(x) == 1:
        return [_known(x[0], y[0], z[0] if z else None)], False
    positions: list[Position] = [*(zip(x, y, z, strict=True) if z else zip(x, y, strict=True))]
    try:
        if hypot(*x, *y, *z) < MAX_COORDINATE / 2:
            return positions, True
    except TypeError:
        pass
    return [_known(*position) for position in positions], False


def _scaled(axis: list[float | None], scale: float) -> list[float | None]:
    return [None if value is None else value * scale for value in axis]


def _known(x: float | None, y: float | None, z: float | None = None) -> Position:
    if x is None or y is None or not abs(x) + abs(y) + abs(z or 0.0) < MAX_COORDINATE:
        return ()
    return (x, y) if z is None else (x, y, z)


def _ticks(last_t: float | None, times: list[float], max_gap_s: float) -> bool:
    """Whether the clock only runs forward, and with no gap."""
    if times != sorted(times) or (last_t is not None and times[0] < last_t):
        return False
    return times[-1] - times[0] <= max_gap_s or max(map(sub, times[1:], times)) <= max_gap_s
