"""The region of interest (ROI): a square that follows the one actor in a scene, and the crop that it cuts out.

There is no person detector. The square's center and size come from the image moments of the pixels that changed since
the last frame, smoothed by exponential moving averages. Every descriptor is computed on the crop, and so depends little
on where the actor stands or how far away they are.
"""

from dataclasses import dataclass
from math import exp, hypot, sqrt
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.vision.frame_difference import normalize_intensity

CROP_SIDE = 64  # In pixels. The shapes of all the later arrays follow from it.


@dataclass(frozen=True)
class RoiTuning:
    min_changed_pixels: float = 1.0  # If less of the downscaled frame has changed, nothing is moving.
    center_memory_s: float = 0.2  # The time constant of the center's moving average.
    size_memory_s: float = 0.4  # The time constant of the covariance's moving average, which sets the size.
    side_in_deviations: float = 4.5  # The side, in standard deviations of the changed pixels along their longest axis.
    min_side_px: float = 56.0  # An arm that moves alone is still cropped with the body around it.
    min_side_share: float = 0.25  # The same limit for a large frame, as a share of its longer side.
    takeover_ratio: float = 4.0  # The square jumps to movement elsewhere that is this many times the actor's.
    forget_s: float = 2.0  # After a rest this long, the square jumps to any movement.
    typical_step_s: float = 0.08  # The time between frames that is assumed in estimating the actor's recent movement.


TUNING = RoiTuning()


class Square(NamedTuple):
    """A center and a side, in pixels of the full frame."""

    x: float
    y: float
    side: float


@dataclass(slots=True)
class MotionROI:
    """Moving averages of where the frame changes. Each frame is weighted by how many of its pixels changed."""

    last_motion_t: float | None = None
    center: tuple[float, float] = (0.0, 0.0)
    center_weight: float = 0.0
    covariance: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Its entries xx, xy and yy.
    covariance_weight: float = 0.0

    def update(self, changed: Float32Array, t: float, shape: tuple[int, ...]) -> Square | None:
        """The square at time `t`, or None if nothing moves.

        `changed` says, from 0 to 1, how much each pixel of the downscaled frame changed. `shape` is the full frame's.
        """
        total = float(changed.sum())
        if total < TUNING.min_changed_pixels:
            return None
        scale = max(shape) / max(changed.shape)
        elapsed_s = TUNING.forget_s if self.last_motion_t is None else t - self.last_motion_t
        # What moves more than one side away from the center is taken to be somebody else.
        near = _windowed(changed, self.center, self._side(shape), scale)
        if elapsed_s >= TUNING.forget_s or TUNING.takeover_ratio * max(near.sum(), self._recent(elapsed_s)) < total:
            self.center_weight = self.covariance_weight = 0.0
            near = _windowed(changed, _most_changed_point(changed, scale), max(shape) / 2, scale)
        moments = cv2.moments(near)
        if (mass := moments["m00"]) < TUNING.min_changed_pixels:
            return None

        center = [(moments[name] / mass + 0.5) * scale - 0.5 for name in ("m10", "m01")]
        covariance = [moments[name] / mass * scale**2 for name in ("mu20", "mu11", "mu02")]
        self.center_weight = mass + self.center_weight * exp(-elapsed_s / TUNING.center_memory_s)
        self.covariance_weight = mass + self.covariance_weight * exp(-elapsed_s / TUNING.size_memory_s)
        x, y = _averaged(self.center, center, mass, self.center_weight)
        xx, xy, yy = _averaged(self.covariance, covariance, mass, self.covariance_weight)
        self.last_motion_t, self.center, self.covariance = t, (x, y), (xx, xy, yy)
        side = self._side(shape)
        return Square(_clamped(x, side, shape[1]), _clamped(y, side, shape[0]), side)

    def _side(self, shape: tuple[int, ...]) -> float:
        xx, xy, yy = self.covariance
        largest_eigenvalue = max((xx + yy) / 2 + hypot((xx - yy) / 2, xy), 0.0)
        side = TUNING.side_in_deviations * sqrt(largest_eigenvalue)
        return max(side, TUNING.min_side_px, TUNING.min_side_share * max(shape))

    def _recent(self, elapsed_s: float) -> float:
        """About how many pixels the actor has lately changed in each frame."""
        decayed = self.covariance_weight * exp(-elapsed_s / TUNING.size_memory_s)
        return decayed * TUNING.typical_step_s / TUNING.size_memory_s


def crop(picture: ImageArray, square: Square, white: float) -> Float32Array:
    """(CROP_SIDE, CROP_SIDE) intensities, relative to the level `white`. Beyond the frame, its edge is repeated."""
    zoom = square.side / CROP_SIDE
    supersampling = max(round(zoom), 1)  # Sampling finer and then averaging keeps stripes from aliasing.
    size, step = CROP_SIDE * supersampling, zoom / supersampling
    corner = step * (size - 1) / 2
    to_frame = np.array([[step, 0, square.x - corner], [0, step, square.y - corner]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(
        picture.astype(np.float32), to_frame, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return normalize_intensity(
        np.asarray(cv2.resize(fine, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_AREA), np.float32), white
    )


def _averaged(means: tuple[float, ...], sample: list[float], weight: float, total_weight: float) -> list[float]:
    """Weighted means with one more sample in them. `total_weight` already includes that sample's."""
    return [old + (new - old) * weight / total_weight for old, new in zip(means, sample, strict=True)]


def _windowed(changed: Float32Array, center: tuple[float, float], radius: float, scale: float) -> Float32Array:
    """The changes within a square window that has a soft edge. `scale` converts their pixels to the full frame's."""
    across, down = (
        np.exp(-(((np.arange(size, dtype=np.float32) * scale - middle) / radius) ** 6))
        for size, middle in zip(changed.shape[::-1], center, strict=True)
    )
    return np.asarray(changed * across * down[:, None], np.float32)


def _most_changed_point(changed: Float32Array, scale: float) -> tuple[float, float]:
    side = max(changed.shape) // 4 | 1
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.blur(changed, (side, side), borderType=cv2.BORDER_CONSTANT))
    return x * scale, y * scale


def _clamped(center: float, side: float, length: int) -> float:
    """Keeps the square within the frame along one axis. A square that is larger than the frame is centered on it."""
    half = min(side, length) / 2
    return min(max(center, half - 0.5), length - 0.5 - half)
