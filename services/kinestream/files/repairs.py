"""The last step in reading a table: it mends what only a whole trajectory shows, or refuses it with the reason."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.files.column_names import geographic_axis
from kinestream.files.spool import COARSE_CLOCK, COARSE_TICK_S, SpooledTrajectory
from kinestream.files.time_order import BLOCK_ROWS, Steps, put_in_order, restarts

MIN_TIES = 10  # So few rows that share a time with the row above say nothing about the file.
TIED_SHARE = 0.4  # The clock cannot order the points if this share of the moves take no time. Two tracks give half.
MIXED_SHARE = 0.05  # Tracks that overlap only briefly give at least this share.
MIXED_JUMP = 0.2  # Rows with one time are different tracks if they lie apart by this share of the path's extent.
METERS_PER_DEGREE = 111_195.0  # Along a great circle, on a sphere with the Earth's mean radius.


def repair_clock(path: SpooledTrajectory, split_at_restarts: bool) -> list[SpooledTrajectory]:
    """Orders the rows, and checks that their times tell them apart. It may cut them into several recordings."""
    steps, note = put_in_order(path)
    path = path.noting(note) if note else path
    starts = list(restarts(path, steps))
    if steps.ties >= MIN_TIES:
        path = _resolve_ties(path, steps)
    if not starts:
        return [path]
    if not split_at_restarts:
        return [path.noting("The clock starts again within the rows. A `recording` column would name the parts.")]
    path = path.noting("A new recording begins wherever the clock starts again.")
    spans = pairwise([0, *starts, len(path)])
    return [path.replace(first=path.first + start, length=stop - start) for start, stop in spans]


def _resolve_ties(path: SpooledTrajectory, steps: Steps) -> SpooledTrajectory:
    share, rows = steps.ties / steps.moves, path.rows
    are_far_apart = share >= MIXED_SHARE and steps.tie_distance / steps.ties > MIXED_JUMP * steps.extent
    if steps.forward and (are_far_apart or (share >= TIED_SHARE and "frame" in path.source_columns)):
        raise InputError(
            "several points share each time, as if it held several tracks; name the column that tells them apart "
            "with --fields stream=..., or else time the rows with --fields t=,frame= and --fps"
        )
    if share < TIED_SHARE or steps.tick < COARSE_TICK_S:
        return path
    if rows.fps:
        columns = {role: name for role, name in path.source_columns.items() if role not in ("t", "frame")}
        path = path.replace(rows=replace(rows.without("t"), time_unit="s", largest_time=0.0), source_columns=columns)
        return path.noting(f"The times are too coarse to order the points, so rows are timed at {rows.fps:g} a second.")
    if rows.time_unit or not steps.forward:
        raise InputError(COARSE_CLOCK)
    return path.replace(shared_tick=steps.tick)  # The stream's settings may yet say that these are milliseconds.


def has_flat_z(path: SpooledTrajectory) -> bool:
    low, high = np.inf, -np.inf
    for _, rows in _blocks(path):
        z = rows[:, path.rows.columns.index("z")]
        low, high = np.fmin(low, np.fmin.reduce(z)), np.fmax(high, np.fmax.reduce(z))
        if high > low:
            return False
    return True


def project_degrees(path: SpooledTrajectory) -> SpooledTrajectory:
    """Turns longitude and latitude into meters east and north, by a sinusoidal projection centered on the path."""
    column = {geographic_axis(path.source_columns[axis]): path.rows.columns.index(axis) for axis in "xy"}
    east, north = column["x"], column["y"]
    if any((np.isfinite(rows[:, north]) & (abs(rows[:, north]) > 90)).any() for _, rows in _blocks(path)):
        return path.noting("The latitudes are not in degrees, so they are not projected. --aspect corrects the shape.")
    origin = None
    for start, block in _blocks(path):
        rows = np.where(np.isfinite(block), block, np.nan)
        if origin is None and len(fixes := rows[np.isfinite(rows[:, [east, north]]).all(axis=1)]):
            origin = fixes[np.argsort(fixes[:, east])[len(fixes) // 2]]  # The median, since a first fix may be wild.
        if origin is not None:
            degrees_east = (rows[:, east] - origin[east] + 180) % 360 - 180
            rows[:, east] = METERS_PER_DEGREE * degrees_east * np.cos(np.radians(rows[:, north]))
            rows[:, north] = METERS_PER_DEGREE * (rows[:, north] - origin[north])
            path.rows.spool.write(start, rows)
    return path.noting("Longitude and latitude are projected to meters.")


def _blocks(path: SpooledTrajectory) -> Iterator[tuple[int, Floats]]:
    stop = path.first + len(path)
    for start in range(path.first, stop, BLOCK_ROWS):
        yield start, path.rows.spool.read(start, min(start + BLOCK_ROWS, stop))
