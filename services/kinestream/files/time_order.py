"""Puts a trajectory's rows in order of time, and finds the places where its clock starts again."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from kinestream.arrays import Floats
from kinestream.files.spool import Spool, SpooledTrajectory
from kinestream.times import RESTART_S

BLOCK_ROWS = 32_768  # How many rows of a trajectory are in memory at once.
NEWEST_FIRST_SHARE = 0.9  # Rows are newest first if this share of the clock's steps go back.
SHUFFLED_SHARE = 0.25  # Rows are in no order if this share of the steps go back. In a random order, half do.
MIN_SHUFFLED_STEPS = 10  # Fewer steps back than this may all be restarts.
RESTART_SHARE = 0.8  # A clock that starts again goes at least this share of the way back to its earliest time.
RESTART_STEPS = 5  # It also goes back by more than this many ordinary steps, which two swapped rows do not.


@dataclass
class Steps:
    """Totals over the steps from each row to the next. A tie is a step in which the point moves but time does not."""

    forward: int = 0
    back: int = 0
    moves: int = 0
    ties: int = 0
    time_forward: float = 0.0
    distance: float = 0.0
    tie_distance: float = 0.0
    extent: float = 0.0  # The larger of the ranges of x and y.
    earliest: float = np.inf

    @property
    def tick(self) -> float:
        """The mean step of the clock, when it advances."""
        return self.time_forward / self.forward if self.forward else np.inf


def always_advance(paths: list[SpooledTrajectory]) -> list[bool]:
    """For each of a file's trajectories, whether all its rows are later than the row before. It takes one pass."""
    spool, advances = paths[0].rows.spool, np.ones(len(paths), bool)
    firsts = np.array([path.first for path in paths])
    for number, rows in enumerate(_blocks(spool, 0, spool.rows) if "t" in paths[0].rows.columns else ()):
        stalls = number * BLOCK_ROWS + 1 + np.flatnonzero(rows[1:, 0] <= rows[:-1, 0])
        owners = np.searchsorted(firsts, stalls, side="right") - 1
        advances[owners[firsts[owners] != stalls]] = False
    return list(advances.tolist())


def measure_steps(spool: Spool, first: int, length: int) -> Steps:
    """The first three columns of the spool are t, x and y."""
    steps, low, high = Steps(), np.full(2, np.inf), np.full(2, -np.inf)
    for rows in _blocks(spool, first, length):
        with np.errstate(invalid="ignore", over="ignore"):
            dt, dx, dy = np.diff(rows[:, :3], axis=0).T
            distances = np.nan_to_num(np.hypot(dx, dy), posinf=0)
        steps.forward += int((dt > 0).sum())
        steps.back += int((dt < 0).sum())
        steps.moves += int((distances > 0).sum())
        steps.ties += int((distances[dt == 0] > 0).sum())
        steps.time_forward += float(dt[dt > 0].sum())
        steps.distance += float(distances.sum())
        steps.tie_distance += float(distances[dt == 0].sum())
        steps.earliest = min(steps.earliest, float(rows[:, 0].min()))
        low, high = np.fmin(low, np.fmin.reduce(rows[:, 1:3])), np.fmax(high, np.fmax.reduce(rows[:, 1:3]))
    steps.extent = max(float(top) - float(bottom) for top, bottom in zip(high, low, strict=True))
    return steps


def restarts(path: SpooledTrajectory, steps: Steps) -> Iterator[int]:
    """The rows at which the clock starts again for a new recording."""
    for number, rows in enumerate(_blocks(path.rows.spool, path.first, len(path))):
        before, drop = rows[:-1, 0], -np.diff(rows[:, 0])
        is_large = drop > max(RESTART_S, RESTART_STEPS * steps.tick)
        is_restart = is_large & (drop >= RESTART_SHARE * (before - steps.earliest))
        yield from (number * BLOCK_ROWS + 1 + np.flatnonzero(is_restart)).tolist()


def put_in_order(path: SpooledTrajectory) -> tuple[Steps, str | None]:
    """Reorders the rows in place if they need it. Returns the steps in the final order, and a note of any change."""
    spool, first, length = path.rows.spool, path.first, len(path)
    steps, note = measure_steps(spool, first, length), None
    if steps.back > 1 and steps.back >= NEWEST_FIRST_SHARE * (steps.back + steps.forward):
        _reverse(spool, first, length)
        steps, note = measure_steps(spool, first, length), "The rows were newest first, so they are read backward."
    is_shuffled = steps.back >= max(MIN_SHUFFLED_STEPS, SHUFFLED_SHARE * (steps.back + steps.forward))
    if not steps.back or (not is_shuffled and any(restarts(path, steps))):
        return steps, note
    with closing(_merge_sort(spool, first, length)) as ordered:
        # Where a few times go back, either the rows or the stamps are wrong. The right order has the shorter path.
        after = measure_steps(ordered, 0, length)
        if not is_shuffled and (after.distance >= steps.distance or after.ties > steps.ties or steps.forward < 3):
            return steps, note
        for number, rows in enumerate(ordered.chunks(BLOCK_ROWS)):
            spool.write(first + number * BLOCK_ROWS, rows)
    return after, "The rows were not in order of time, so they are sorted."


def _blocks(spool: Spool, first: int, length: int) -> Iterator[Floats]:
    """Blocks that overlap by one row, so that each step is in exactly one."""
    stop = first + length
    return (spool.read(start, min(start + BLOCK_ROWS + 1, stop)) for start in range(first, stop - 1, BLOCK_ROWS))


def _reverse(spool: Spool, first: int, length: int) -> None:
    for done in range(0, length // 2, BLOCK_ROWS):
        size = min(BLOCK_ROWS, length // 2 - done)
        head_at, tail_at = first + done, first + length - done - size
        head, tail = spool.read(head_at, head_at + size), spool.read(tail_at, tail_at + size)
        spool.write(head_at, tail[::-1])
        spool.write(tail_at, head[::-1])


def _merge_sort(spool: Spool, first: int, length: int) -> Spool:
    """A stable external merge sort by the first column, into a new spool."""
    runs, size = Spool(spool.width), BLOCK_ROWS
    for start in range(first, first + length, size):
        runs.write(runs.rows, _sorted(spool.read(start, min(start + size, first + length))))
    while size < length:
        merged = Spool(spool.width)
        with closing(runs):
            for start in range(0, length, 2 * size):
                for rows in _merge(runs, start, min(start + size, length), min(start + 2 * size, length)):
                    merged.write(merged.rows, rows)
        runs, size = merged, 2 * size
    return runs


def _merge(runs: Spool, left: int, middle: int, stop: int) -> Iterator[Floats]:
    right = middle
    while left < middle or right < stop:
        a, b = runs.read(left, min(left + BLOCK_ROWS, middle)), runs.read(right, min(right + BLOCK_ROWS, stop))
        if len(a) and len(b):  # Rows beyond the end of the block that ends first wait for the next round.
            if a[-1, 0] <= b[-1, 0]:
                b = b[b[:, 0] < a[-1, 0]]
            else:
                a = a[a[:, 0] <= b[-1, 0]]
        left, right = left + len(a), right + len(b)
        yield _sorted(np.vstack([a, b]))


def _sorted(rows: Floats) -> Floats:
    return rows[np.argsort(rows[:, 0], kind="stable")]
