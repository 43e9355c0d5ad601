"""Finds the one actor in a frame by what moves, and keeps a square box around them."""

from dataclasses import dataclass
from math import exp, hypot, sqrt
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array

LEAST_PIXELS = 1.0  # of the small picture, that must change for anything to be moving
PLACE_MEMORY_S, SIZE_MEMORY_S = 0.2, 0.4
SPREADS = 4.5  # the box's side, in standard deviations of the movement along its longest axis
# An arm that moves alone is seen with the body around it: the box is at least this large.
LEAST_SIDE, LEAST_SHARE = 56.0, 0.25  # in pixels, and of the frame's longer side

REACH = 1.0  # what moves further from the box's center than this many sides is somebody else
ELSEWHERE = 4.0  # the box goes to a movement that is this many times larger than the actor's
FORGET_S = 2.0  # and after so long a rest, to any movement
USUAL_STEP_S = 0.08


class Box(NamedTuple):
    """In pixels of the frame."""

    x: float
    y: float
    side: float


@dataclass(slots=True)
class Actor:
    """Running means of where the frame changes, in which a large change counts for more than a small one."""

    seen_at: float | None = None
    place: tuple[float, float] = (0.0, 0.0)
    place_weight: float = 0.0
    spread: tuple[float, float, float] = (0.0, 0.0, 0.0)  # variance in x, covariance, variance in y
    spread_weight: float = 0.0

    def follow(self, changed: Float32Array, t: float, shape: tuple[int, ...]) -> Box | None:
        """The box at time t, given a frame's shape and its small picture's changes. None if nothing moves."""
        total = float(changed.sum())
        if total < LEAST_PIXELS:
            return None
        scale = max(shape) / max(changed.shape)
        elapsed_s = FORGET_S if self.seen_at is None else t - self.seen_at
        near = _around(changed, self.place, REACH * self._side(shape), scale)
        if elapsed_s >= FORGET_S or ELSEWHERE * max(near.sum(), self._usual(elapsed_s)) < total:
            self.place_weight = self.spread_weight = 0.0
            near = _around(changed, _busiest(changed, scale), max(shape) / 2, scale)
        moments = cv2.moments(near)
        if (mass := moments["m00"]) < LEAST_PIXELS:
            return None

        place = [(moments[name] / mass + 0.5) * scale - 0.5 for name in ("m10", "m01")]
        spread = [moments[name] / mass * scale**2 for name in ("mu20", "mu11", "mu02")]
        self.place_weight = mass + self.place_weight * exp(-elapsed_s / PLACE_MEMORY_S)
        self.spread_weight = mass + self.spread_weight * exp(-elapsed_s / SIZE_MEMORY_S)
        x, y = (old + (new - old) * mass / self.place_weight for old, new in zip(self.place, place, strict=True))
        xx, xy, yy = (
            old + (new - old) * mass / self.spread_weight for old, new in zip(self.spread, spread, strict=True)
        )
        self.seen_at, self.place, self.spread = t, (x, y), (xx, xy, yy)
        side = self._side(shape)
        return Box(_inside(x, side, shape[1]), _inside(y, side, shape[0]), side)

    def _side(self, shape: tuple[int, ...]) -> float:
        xx, xy, yy = self.spread
        longest = sqrt(max((xx + yy) / 2 + hypot((xx - yy) / 2, xy), 0.0))
        return max(SPREADS * longest, LEAST_SIDE, LEAST_SHARE * max(shape))

    def _usual(self, elapsed_s: float) -> float:
        """About how many pixels the actor has lately changed in a frame."""
        return self.spread_weight * exp(-elapsed_s / SIZE_MEMORY_S) * USUAL_STEP_S / SIZE_MEMORY_S


def _around(changed: Float32Array, place: tuple[float, float], reach: float, scale: float) -> Float32Array:
    """The changes within a square, whose edge is soft."""
    across, down = (
        np.exp(-(((np.arange(size, dtype=np.float32) * scale - center) / reach) ** 6))
        for size, center in zip(changed.shape[::-1], place, strict=True)
    )
    return np.asarray(changed * across * down[:, None], np.float32)


def _busiest(changed: Float32Array, scale: float) -> tuple[float, float]:
    side = max(changed.shape) // 4 | 1
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.blur(changed, (side, side), borderType=cv2.BORDER_CONSTANT))
    return x * scale, y * scale


def _inside(center: float, side: float, length: int) -> float:
    """Keeps the box within the frame, or centers it if it is the larger."""
    half = min(side, length) / 2
    return min(max(center, half - 0.5), length - 0.5 - half)
