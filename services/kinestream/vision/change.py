"""What changed between two frames, once light, noise and a shaking camera are allowed for."""

from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.vision.resizing import scaled

SMALL_SIDE = 160  # change is looked for at no more than this size
BLUR = 0.8
WHITE_PERCENTILE, DARKEST_WHITE = 99, 32.0
BLACK = 0.01  # keeps the square root from magnifying the noise in shadows
LEAST_CHANGE, NOISE_MARGIN = 0.03, 5.0  # a pixel changed if it passes both, in tone and in median differences
UPSET = 0.03  # a median difference past this is the lights, the exposure or a cut

TILES, SHAKEN_SHARE = 6, 0.6  # if this share of 6×6 tiles changed, the camera may have moved
CORNERS, LEAST_CORNERS, AGREEMENT = 48, 8, 0.7  # the last in pixels
STEADIED = 0.85  # it did move, if undoing the move leaves no more than this share of the difference


class Light(NamedTuple):
    """How to compare a frame with the one before it."""

    white: float  # the level of the frame's brightest parts
    offset: float = 0.0  # in tone, of the whole frame
    noise: float = 0.0  # the median difference in tone
    shake: tuple[float, float] = (0.0, 0.0)  # how far the whole scene moved, in pixels of the frame

    @property
    def upset(self) -> bool:
        return self.noise > UPSET


def shrink(picture: ImageArray) -> Float32Array:
    """The small, smooth picture in which change is looked for."""
    if max(picture.shape) > SMALL_SIDE:
        picture = scaled(picture, SMALL_SIDE)
    return np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (5, 5), BLUR), np.float32)


def tone(levels: Float32Array, white: float) -> Float32Array:
    """From 0.1 to 1, whatever the exposure. The square root gives dark clothes their share of the contrast."""
    return np.asarray(np.sqrt(np.minimum(levels / np.float32(white), 1) + np.float32(BLACK)), np.float32)


def as_bytes(tones: Float32Array) -> ImageArray:
    return (tones * 250).astype(np.uint8)


def compare(before: Float32Array, after: Float32Array, shape: tuple[int, ...]) -> tuple[Float32Array, Light]:
    """How much each pixel of two small pictures changed, from 0 to 1.

    `shape` is that of the frames themselves.
    """
    scale = max(shape) / max(after.shape)
    white = max(_percentile(after, WHITE_PERCENTILE), DARKEST_WHITE)
    old, new = tone(before, white), tone(after, white)
    difference, shake = new - old, (0.0, 0.0)
    if np.abs(difference).max() <= LEAST_CHANGE:
        return np.zeros_like(new), Light(white)
    if _widespread(difference) and (shift := _scene_shift(old, new)):
        dx, dy = shift
        steadied = new - cv2.getRectSubPix(old, old.shape[::-1], _center(old, dx, dy))
        if np.abs(steadied).mean() < STEADIED * np.abs(difference).mean():
            difference, shake = steadied, (dx * scale, dy * scale)
    light = Light(white, _percentile(difference, 50), _percentile(np.abs(difference), 50), shake)
    threshold = max(LEAST_CHANGE, NOISE_MARGIN * light.noise)
    changed = np.clip(np.abs(difference - np.float32(light.offset)) / np.float32(threshold) - 1, 0, 1)
    if margin := int(np.ceil(max(map(abs, shake)) / scale)):  # what came into view has nothing to be compared with
        changed[:margin] = changed[-margin:] = changed[:, :margin] = changed[:, -margin:] = 0
    return np.asarray(changed, np.float32), light


def _widespread(difference: Float32Array) -> bool:
    if min(difference.shape) < 2 * TILES:
        return False
    changed = (np.abs(difference) > LEAST_CHANGE / 2).astype(np.float32)
    if changed.mean() < 0.02:
        return False
    shares = np.asarray(cv2.resize(changed, (TILES, TILES), interpolation=cv2.INTER_AREA))
    return bool((shares > 0.02).mean() > SHAKEN_SHARE)


def _scene_shift(old: Float32Array, new: Float32Array) -> tuple[float, float] | None:
    """The move that corners all over the picture share, if there is one. An actor's corners lie close together."""
    first, second = (as_bytes(picture) for picture in (old, new))
    corners = cv2.goodFeaturesToTrack(first, CORNERS, qualityLevel=0.01, minDistance=max(old.shape) / 12)
    if corners is None or len(corners) < LEAST_CORNERS:
        return None
    followed = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(11, 11), maxLevel=2)[0]
    places, moves = np.reshape(corners, (-1, 2)), np.reshape(followed - corners, (-1, 2))
    agreeing = np.abs(moves - np.median(moves, axis=0)).max(axis=1) < AGREEMENT
    if agreeing.mean() < 0.5 or (np.ptp(places[agreeing], axis=0) < SHAKEN_SHARE * np.array(old.shape[::-1])).any():
        return None
    dx, dy = np.median(moves[agreeing], axis=0).tolist()
    return dx, dy


def _center(picture: Float32Array, dx: float, dy: float) -> tuple[float, float]:
    height, width = picture.shape
    return float(np.clip((width - 1) / 2 - dx, 0, width - 1)), float(np.clip((height - 1) / 2 - dy, 0, height - 1))


def _percentile(picture: Float32Array, percent: int) -> float:
    """Of every ninth pixel, which is as good and several times faster."""
    sample = picture[::3, ::3].ravel()
    rank = (len(sample) - 1) * percent // 100
    return float(np.partition(sample, rank)[rank])
