"""The tracker's messages as recordings."""

from collections.abc import Iterable, Sequence

import numpy as np

from kinestream.errors import InputError
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.trajectories import Points

LEAST_SHARE = 0.3  # a run shorter than this share of the longest is the object being picked up or put down
TRIMMED = 0.004  # of its length, at each end: a hand at rest still drifts


def runs_of(messages: Iterable[Points], stream: str, recording: str | None) -> list[Trajectory]:
    runs, fixes = [], list[tuple[float, float | None, float | None]]()
    for points in messages:
        fixes += zip(points.t, points.x, points.y, strict=True)
        if points.end:
            t, x, y = np.array(fixes).T
            runs.append(Trajectory(t=t, x=x, y=y, time_unit="s", stream=stream, recording=recording))
            fixes = []
    return runs


def gesture_among(runs: Sequence[Trajectory]) -> Trajectory:
    """The one run that goes anywhere, without the rest at its ends."""
    steps = [np.hypot(np.diff(run.x), np.diff(run.y)) for run in runs]
    longest = max((step.sum() for step in steps), default=0.0)
    if not longest:
        raise InputError("no object moves in it; wave one that stands out, before a camera that stays put")
    moving = [(run, step) for run, step in zip(runs, steps, strict=True) if step.sum() >= LEAST_SHARE * longest]
    if len(moving) > 1:
        starts = ", ".join(f"{run.t[0]:.1f}" for run, _ in moving[:5] if run.t is not None)
        raise InputError(f"an object is followed {len(moving)} times (from {starts} s); cut it to one gesture")
    ((run, step),) = moving
    first, last = np.searchsorted(step.cumsum() / step.sum(), (TRIMMED, 1 - TRIMMED))
    return run[first : last + 2]
