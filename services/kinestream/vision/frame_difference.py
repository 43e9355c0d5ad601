"""Frame differencing that compensates for exposure, sensor noise and camera shake.

It tells the matcher which pixels belong to something that moves. Both gray frames are shrunk and normalized. If they
differ nearly everywhere, a shift of the whole scene is estimated by optical flow and undone. The median difference is
then subtracted, and what remains is compared with a threshold that rises with the noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.vision.resizing import scaled

DIFFERENCE_SIDE = 160  # Frames are compared with no more than this many pixels on their longer side.


@dataclass(frozen=True)
class FrameDifferenceTuning:
    """Differences are in normalized intensity, as `normalize_intensity` gives it."""

    blur_px: float = 0.8  # The standard deviation of the Gaussian that smooths the noise before frames are compared.
    white_percentile: int = 99  # This percentile of a frame's gray levels counts as white.
    min_white: float = 32.0  # White is at least this gray level, which limits how much a dark frame is amplified.
    black_offset: float = 0.01  # This is added under the square root, so that it does not magnify noise in shadows.
    min_difference: float = 0.03  # A pixel has changed only if it differs by more than this.
    noise_factor: float = 5.0  # It must also differ by more than this many times the median absolute difference.
    max_noise: float = 0.03  # A larger median absolute difference means a cut, or a change of lighting or exposure.

    tiles: int = 6  # To see how widespread a change is, the frame is divided into this many tiles along each side.
    # Camera shake changes more than this share of the tiles, and moves corners across this share of each side.
    min_shake_coverage: float = 0.6
    max_corners: int = 48  # At most this many corners are tracked to estimate the shake.
    min_corners: int = 8  # With fewer corners than this, no shake is estimated.
    inlier_px: float = 0.7  # A corner moves with the scene if it is within this distance of the median displacement.
    max_shake_residual: float = 0.85  # A shift is accepted if undoing it leaves less than this share of the difference.


TUNING = FrameDifferenceTuning()


class Compensation(NamedTuple):
    """What had to be compensated for to compare a frame with the one before it.

    The matcher's snapshots store these fields by position, so a change of their order needs a migration.
    """

    white: float  # The gray level of the frame's brightest parts.
    offset: float = 0.0  # The median difference in normalized intensity: how much brighter the whole frame became.
    noise: float = 0.0  # The median absolute difference in normalized intensity.
    shake: tuple[float, float] = (0.0, 0.0)  # How far the whole scene moved in x and y, in pixels of the full frame.

    @property
    def is_global_change(self) -> bool:
        """Whether most of the frame changed, as it does at a cut or when the lights are switched."""
        return self.noise > TUNING.max_noise


def shrink_and_blur(picture: ImageArray) -> Float32Array:
    """Shrinks and blurs a gray frame, which prepares it for `compare_frames`."""
    if max(picture.shape) > DIFFERENCE_SIDE:
        picture = scaled(picture, DIFFERENCE_SIDE)
    return np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (5, 5), TUNING.blur_px), np.float32)


def normalize_intensity(levels: Float32Array, white: float) -> Float32Array:
    """Normalizes gray levels to intensities from 0.1 to about 1, whatever the exposure.

    The square root stretches the dark levels, so that movement in dark clothes has enough contrast.
    """
    return np.asarray(np.sqrt(np.minimum(levels / np.float32(white), 1) + np.float32(TUNING.black_offset)), np.float32)


def as_bytes(intensities: Float32Array) -> ImageArray:
    """Converts normalized intensities to the 8-bit image that OpenCV's optical flow needs."""
    return (intensities * 250).astype(np.uint8)


def compare_frames(
    before: Float32Array, after: Float32Array, shape: tuple[int, ...]
) -> tuple[Float32Array, Compensation]:
    """How much each pixel changed, from 0 to 1, and what was compensated for.

    `before` and `after` come from `shrink_and_blur`, and `shape` is that of the full frames.
    A pixel's change is 0 up to the threshold, and reaches 1 at twice the threshold.
    """
    scale = max(shape) / max(after.shape)
    white = max(_percentile(after, TUNING.white_percentile), TUNING.min_white)
    old, new = normalize_intensity(before, white), normalize_intensity(after, white)
    difference, shake = new - old, (0.0, 0.0)
    if np.abs(difference).max() <= TUNING.min_difference:
        return np.zeros_like(new), Compensation(white)
    if _is_widespread(difference) and (shift := _global_shift(old, new)):
        dx, dy = shift
        stabilized = new - cv2.getRectSubPix(old, old.shape[::-1], _shifted_center(old, dx, dy))
        if np.abs(stabilized).mean() < TUNING.max_shake_residual * np.abs(difference).mean():
            difference, shake = stabilized, (dx * scale, dy * scale)
    compensation = Compensation(white, _percentile(difference, 50), _percentile(np.abs(difference), 50), shake)
    threshold = max(TUNING.min_difference, TUNING.noise_factor * compensation.noise)
    changed = np.clip(np.abs(difference - np.float32(compensation.offset)) / np.float32(threshold) - 1, 0, 1)
    # The strip that a shake brought into view has nothing to be compared with.
    if margin := int(np.ceil(max(map(abs, shake)) / scale)):
        changed[:margin] = changed[-margin:] = changed[:, :margin] = changed[:, -margin:] = 0
    return np.asarray(changed, np.float32), compensation


def _is_widespread(difference: Float32Array) -> bool:
    """Whether most tiles have changed. This cheap test spares most frames the optical flow."""
    if min(difference.shape) < 2 * TUNING.tiles:
        return False
    changed = (np.abs(difference) > TUNING.min_difference / 2).astype(np.float32)
    if changed.mean() < 0.02:
        return False
    changed_by_tile = np.asarray(cv2.resize(changed, (TUNING.tiles, TUNING.tiles), interpolation=cv2.INTER_AREA))
    return bool((changed_by_tile > 0.02).mean() > TUNING.min_shake_coverage)


def _global_shift(old: Float32Array, new: Float32Array) -> tuple[float, float] | None:
    """The displacement that most corners share, by Lucas-Kanade optical flow, or None if they share none.

    Those corners must be spread over the picture. The corners on a moving person also agree, but lie close together.
    """
    first, second = (as_bytes(picture) for picture in (old, new))
    corners = cv2.goodFeaturesToTrack(first, TUNING.max_corners, qualityLevel=0.01, minDistance=max(old.shape) / 12)
    if corners is None or len(corners) < TUNING.min_corners:
        return None
    tracked = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(11, 11), maxLevel=2)[0]
    positions, displacements = np.reshape(corners, (-1, 2)), np.reshape(tracked - corners, (-1, 2))
    inliers = np.abs(displacements - np.median(displacements, axis=0)).max(axis=1) < TUNING.inlier_px
    min_extent = TUNING.min_shake_coverage * np.array(old.shape[::-1])
    if inliers.mean() < 0.5 or (np.ptp(positions[inliers], axis=0) < min_extent).any():
        return None
    dx, dy = np.median(displacements[inliers], axis=0).tolist()
    return dx, dy


def _shifted_center(picture: Float32Array, dx: float, dy: float) -> tuple[float, float]:
    """The center for `getRectSubPix` that moves a picture by (dx, dy). OpenCV requires it to be inside the picture."""
    height, width = picture.shape
    return float(np.clip((width - 1) / 2 - dx, 0, width - 1)), float(np.clip((height - 1) / 2 - dy, 0, height - 1))


def _percentile(picture: Float32Array, percent: int) -> float:
    """Estimates a percentile from every ninth pixel, which is accurate enough and several times faster."""
    sample = picture[::3, ::3].ravel()
    rank = (len(sample) - 1) * percent // 100
    return float(np.partition(sample, rank)[rank])
