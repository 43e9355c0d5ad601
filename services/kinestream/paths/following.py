"""Follows a stream point by point: applies its settings and finds where its path breaks.

Live records, files and taught examples all pass through here, so a setting means the same for each.
"""

from dataclasses import dataclass
from itertools import repeat
from math import dist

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

# Seconds, position (empty when lost) and link. A plain tuple, as there is one for every point.
Fix = tuple[float, tuple[float, ...], int]


@dataclass(slots=True)
class Cursor:
    """Where a stream was last seen."""

    t: float | None = None  # None between runs
    position: tuple[float, ...] = ()
    stroke: int = 0


def follow(
    cursor: Cursor, points: Points, settings: StreamSettings, received: float | None = None, axes: int = 3
) -> list[Fix]:
    """A fix for each point, on its first `axes` axes. On an InputError the cursor is as it was.

    Time never runs backward within a run: a small step back is a repeated time, a large one a new run.
    The position changes only once the point has left the dead zone around it, so slow drift adds up.
    """
    if points.t:
        times = in_seconds(points.t, points.time_unit or settings.time_unit)
    else:
        times = [received or 0.0] if points.x else []
    x_scale = (settings.aspect or 1.0) * (-1.0 if settings.mirror else 1.0)
    y_scale = -1.0 if settings.y_down else 1.0
    dead_zone, max_gap_s = settings.dead_zone, settings.max_gap or DEFAULT_MAX_GAP_S
    depths = points.z if points.z and axes == 3 else repeat(None)
    strokes = points.stroke or [cursor.stroke]
    strokes = strokes * len(times) if len(strokes) == 1 else strokes

    fixes: list[Fix] = []
    last_t, last, last_stroke = cursor.t, cursor.position, cursor.stroke
    position: tuple[float, ...]
    for t, x, y, z, stroke in zip(times, points.x, points.y, depths, strokes, strict=False):
        if x is None or y is None or not abs(x) + abs(y) + abs(z or 0.0) < MAX_COORDINATE:
            position = ()
        else:
            position = (x * x_scale, y * y_scale) if z is None else (x * x_scale, y * y_scale, z)

        if last_t is None or t < last_t - RESTART_S:
            link = RESTART
        else:
            if t < last_t:
                t = last_t
            if not position:
                link = LOST
            elif t - last_t > max_gap_s:
                link = GAP
            elif len(position) != len(last):
                link = FOUND
            elif stroke != last_stroke:
                link = LIFT
            else:
                link = STEP
                if dead_zone and dist(position, last) <= dead_zone:
                    position = last
        fixes.append((t, position, link))
        last_t, last, last_stroke = t, position, stroke

    cursor.t, cursor.position, cursor.stroke = None if points.end else last_t, last, last_stroke
    return fixes
