"""Collects the tracker's output into trajectories, so that `Engine` can return them or teach a gesture from a clip.

The tracker publishes each track as a run: a series of `Points` messages, of which the last is marked `end`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kinestream.errors import InputError
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.trajectories import Points


@dataclass(frozen=True)
class GestureExtractionTuning:
    # A run shorter than this share of the longest is only the object being picked up or put down.
    min_length_share: float = 0.3
    trimmed_share: float = 0.004  # This share of the length is cut from each end, because a hand at rest still drifts.


TUNING = GestureExtractionTuning()


def trajectories_of(messages: Iterable[Points], stream: str, recording: str | None) -> list[Trajectory]:
    """One trajectory for each run that has ended."""
    runs, samples = [], list[tuple[float, float | None, float | None]]()
    for points in messages:
        samples += zip(points.t, points.x, points.y, strict=True)
        if points.end:
            t, x, y = np.array(samples).T
            runs.append(Trajectory(t=t, x=x, y=y, time_unit="s", stream=stream, recording=recording))
            samples = []
    return runs


def single_gesture(runs: Sequence[Trajectory]) -> Trajectory:
    """The only long run, without the pauses at its ends. Raises an InputError if there is none, or more than one."""
    steps = [np.hypot(np.diff(run.x), np.diff(run.y)) for run in runs]
    longest = max((step.sum() for step in steps), default=0.0)
    if not longest:
        raise InputError("no object moves in it; wave one that stands out, before a camera that stays put")
    min_length = TUNING.min_length_share * longest
    moving = [(run, step) for run, step in zip(runs, steps, strict=True) if step.sum() >= min_length]
    if len(moving) > 1:
        starts = ", ".join(f"{run.t[0]:.1f}" for run, _ in moving[:5] if run.t is not None)
        raise InputError(f"an object is followed {len(moving)} times (from {starts} s); cut it to one gesture")
    ((run, step),) = moving
    first, last = np.searchsorted(step.cumsum() / step.sum(), (TUNING.trimmed_share, 1 - TUNING.trimmed_share))
    return run[first : last + 2]
