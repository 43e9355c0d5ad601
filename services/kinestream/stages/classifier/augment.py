"""Data augmentation: makes randomly distorted copies of an example, as a person might also have drawn it.

A copy has its strokes reordered, is warped, rotated and skewed, and may have its ends trimmed or given a stray tail.
"""

from dataclasses import dataclass

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.examples import PEN_DOWN
from kinestream.paths.geometry import TINY, resample_shape


@dataclass(frozen=True)
class AugmentationTuning:
    segments: int = 64  # An example is resampled to this many before it is distorted.
    affine: float = 0.12  # The standard deviation of each entry of the random linear map.
    log_stretch: float = 0.2  # The standard deviation of the log of how far a part of the path is stretched.
    waves: int = 2  # Stretching and bending vary along the path as a sum of this many cosines.
    reordered_share: float = 0.85  # The share of copies whose strokes are shuffled and reversed at random.
    max_trim: float = 0.25  # The largest share of the length that is trimmed from one end.


@dataclass(frozen=True)
class Strength:
    """The standard deviations of the distortions that come in two strengths."""

    rotation_rad: float
    bend: float  # In units of the path's root mean square radius.
    trim: float  # The share of the length that is cut from an end. Half of all ends are trimmed.
    tail: float  # How far a stray stroke at an end goes along each axis, in radii. Half of all ends get one.


AUGMENTATION = AugmentationTuning()
# A label must still accept copies that are distorted this much.
WEAK = Strength(rotation_rad=0.1, bend=0.06, trim=0.06, tail=0.25)
# On these the right label must still score highest, even if it stays below its threshold.
STRONG = Strength(rotation_rad=0.14, bend=0.11, trim=0.08, tail=0.55)


def augment(trace: Floats, copies: int, random: np.random.Generator, strength: Strength = WEAK) -> Floats:
    """(copies, segments + 3, 1 + axes): distorted traces of radius about 1, with a tail point at each end."""
    shapes = _stroke_orders(trace, copies, random)
    points = shapes[..., 1:] - np.einsum("cpa->ca", shapes)[:, None, 1:] / shapes.shape[1]
    points /= np.sqrt(np.einsum("cpa,cpa->c", points, points) / shapes.shape[1])[:, None, None] + TINY
    shapes[..., 1:] = _random_affine(_elastic_warp(points, strength.bend, random), strength.rotation_rad, random)

    cut = np.minimum(np.abs(random.normal(0, strength.trim, (2, copies))), AUGMENTATION.max_trim)
    cut *= random.random((2, copies)) < 0.5
    shapes = np.pad(crop(shapes, cut[0], 1 - cut[1]), ((0, 0), (1, 1), (0, 0)), mode="edge")
    tails = random.normal(0, strength.tail, (copies, 2, points.shape[2])) * (random.random((copies, 2, 1)) < 0.5)
    shapes[:, [0, -1], 1:] += tails
    shapes[:, [1, -1], PEN_DOWN] = 1
    return shapes


def crop(shapes: Floats, starts: Floats, ends: Floats) -> Floats:
    """The part of each evenly spaced trace between two shares of its length, with as many points."""
    last = shapes.shape[1] - 1
    at = (starts[:, None] + (ends - starts)[:, None] * (np.arange(last + 1) / last)) * last
    before = np.minimum(at.astype(np.int64), last - 1)
    rows, row = shapes.reshape(-1, shapes.shape[2]), before + (last + 1) * np.arange(len(shapes))[:, None]
    low, high = rows.take(row, axis=0), rows.take(row + 1, axis=0)
    parts: Floats = low + (at - before)[..., None] * (high - low)
    parts[..., PEN_DOWN] = high[..., PEN_DOWN] > 0.5
    return parts


def _stroke_orders(trace: Floats, copies: int, random: np.random.Generator) -> Floats:
    """Resampled copies of a trace. If it has several strokes, most have them in a random order and direction."""
    shapes = np.repeat(resample_shape(trace, AUGMENTATION.segments)[None], copies, axis=0)
    strokes = np.split(trace, np.flatnonzero(trace[1:, PEN_DOWN] == 0) + 1)
    if len(strokes) > 1:
        for copy in np.flatnonzero(random.random(copies) < AUGMENTATION.reordered_share):
            order, flips = random.permutation(len(strokes)), random.random(len(strokes)) < 0.5
            redrawn = np.concatenate([strokes[i][::-1] if flips[i] else strokes[i] for i in order])
            redrawn[:, PEN_DOWN] = np.concatenate([strokes[i][:, PEN_DOWN] for i in order])
            shapes[copy] = resample_shape(redrawn, AUGMENTATION.segments)
    return shapes


def _elastic_warp(points: Floats, bending: float, random: np.random.Generator) -> Floats:
    """Stretches and bends each path smoothly. Stretching keeps the ends, so a closed path stays closed."""
    copies, count, axes = points.shape
    progress = np.linspace(0, 1, count)[:, None]
    waves = np.cos(np.pi * progress * np.arange(1, AUGMENTATION.waves + 1)) / np.sqrt(AUGMENTATION.waves / 2)
    stretch = np.exp(waves @ random.normal(0, AUGMENTATION.log_stretch, (copies, AUGMENTATION.waves, 1)))
    drift = np.cumsum(np.diff(points, axis=1, prepend=points[:, :1]) * (stretch - 1), axis=1)
    bend = waves @ random.normal(0, bending, (copies, AUGMENTATION.waves, axes))
    warped: Floats = points + drift - progress * drift[:, -1:] + bend
    return warped


def _random_affine(points: Floats, rotation_rad: float, random: np.random.Generator) -> Floats:
    """A small rotation, by the Cayley transform of a skew matrix, then a small linear map."""
    copies, _, axes = points.shape
    noise = random.normal(0, rotation_rad, (copies, axes, axes))
    # Subtracting the transpose widens the noise by √2, and the Cayley transform doubles an angle, hence √8.
    skew, identity = (noise - noise.swapaxes(1, 2)) / np.sqrt(8), np.eye(axes)
    rotation = np.linalg.solve(identity - skew, identity + skew)
    turned: Floats = points @ (rotation @ (identity + random.normal(0, AUGMENTATION.affine, (copies, axes, axes))))
    return turned
