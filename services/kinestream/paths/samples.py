"""Synthetic gestures that imitate a hand, for the demo, the tests and a first try."""

from collections.abc import Sequence

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.trajectory import Trajectory

_TURN = np.linspace(0, 2 * np.pi, 48)
_TIPS = np.pi / 2 + 4 * np.pi / 5 * np.arange(6)

SHAPES: dict[str, Floats] = {
    "circle": np.column_stack([np.cos(_TURN), np.sin(_TURN)]) / 2,
    "triangle": np.array([[0, 0], [0.5, 0.9], [1, 0], [0, 0]]),
    "zigzag": np.array([[0.0, 1], [1, 1], [0, 0], [1, 0]]),
    "check": np.array([[0, 0.4], [0.3, 0], [1, 1]]),
    "star": np.column_stack([np.cos(_TIPS), np.sin(_TIPS)]) / 2,
}


def draw(
    corners: Floats | Sequence[Sequence[float]],
    random: np.random.Generator,
    duration_s: float = 1.2,
    rate_hz: float = 60.0,
    sloppiness: float = 0.04,
) -> Trajectory:
    """A line through the corners, in 2-D or 3-D, as a hand might draw it: easing in and out, skewed and bent."""
    points = np.asarray(corners, dtype=np.float64)
    axes = points.shape[1]
    skew, bend = random.normal(0, sloppiness, (axes, axes)), random.normal(0, sloppiness / 2, (2, axes))
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    t = np.arange(round(duration_s * rate_hz) + 1) / rate_hz
    eased = (1 - np.cos(np.pi * t / t[-1])) / 2
    path = np.column_stack([np.interp(eased * along[-1], along, column) for column in points.T])
    path += path @ skew + np.cos(np.pi * eased[:, None] * [1, 2]) @ bend
    return Trajectory(t=t, x=path[:, 0], y=path[:, 1], z=path[:, 2] if axes == 3 else None)


def perform(
    gestures: Sequence[Trajectory],
    random: np.random.Generator,
    rest_s: float = 1.0,
    rate_hz: float = 60.0,
    jitter: float = 0.002,
) -> Trajectory:
    """Joins gestures into one continuous recording. Each starts where the last one ended, with rests between."""
    rest = np.arange(1, round(rest_s * rate_hz) + 1) / rate_hz
    times, steps = [np.zeros(1)], []
    for gesture in gestures:
        points = np.column_stack([axis for axis in (gesture.x, gesture.y, gesture.z) if axis is not None])
        assert gesture.t is not None
        times += [np.diff(rest, prepend=0), np.diff(gesture.t)]
        steps += [np.zeros((len(rest), points.shape[1])), np.diff(points, axis=0)]
    t = np.cumsum(np.concatenate([*times, np.diff(rest, prepend=0)]))
    path = np.cumsum(np.concatenate([np.zeros((1, points.shape[1])), *steps, steps[0]]), axis=0)
    path += random.normal(0, jitter, path.shape)
    return Trajectory(t=t, x=path[:, 0], y=path[:, 1], z=path[:, 2] if path.shape[1] == 3 else None)
