"""Invents the other ways in which a person might have drawn an example."""

from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.examples import INK
from kinestream.paths.outlines import TINY, outline

SEGMENTS = 64
AFFINE = 0.12  # a standard deviation, as is the next
LOG_STRETCH = 0.2  # of one part of the path against another
WAVES = 2  # stretch and bend vary along the path as this many cosines
REORDERED = 0.85  # the share of copies whose strokes are shuffled and reversed


class Spread(NamedTuple):
    """Standard deviations. Lengths are in units of the path's root mean square radius."""

    rotation_rad: float
    bend: float
    trim: float  # of the length, from either end
    tail: float  # a stray stroke at either end


CAREFUL, SLOPPY = Spread(0.1, 0.06, 0.06, 0.25), Spread(0.14, 0.11, 0.08, 0.55)


def distort(trace: Floats, copies: int, random: np.random.Generator, spread: Spread = CAREFUL) -> Floats:
    """(copies, SEGMENTS + 3, 1 + axes): distorted traces of radius about 1."""
    shapes = _stroke_orders(trace, copies, random)
    points = shapes[..., 1:] - np.einsum("cpa->ca", shapes)[:, None, 1:] / (SEGMENTS + 1)
    points /= np.sqrt(np.einsum("cpa,cpa->c", points, points) / (SEGMENTS + 1))[:, None, None] + TINY
    shapes[..., 1:] = _turn(_warp(points, spread.bend, random), spread.rotation_rad, random)

    cut = np.minimum(np.abs(random.normal(0, spread.trim, (2, copies))), 0.25) * (random.random((2, copies)) < 0.5)
    shapes = np.pad(pieces(shapes, cut[0], 1 - cut[1]), ((0, 0), (1, 1), (0, 0)), mode="edge")
    tails = random.normal(0, spread.tail, (copies, 2, points.shape[2])) * (random.random((copies, 2, 1)) < 0.5)
    shapes[:, [0, -1], 1:] += tails
    shapes[:, [1, -1], INK] = 1
    return shapes


def pieces(shapes: Floats, starts: Floats, ends: Floats) -> Floats:
    """The part of each evenly spaced trace between two shares of its length, with as many points."""
    last = shapes.shape[1] - 1
    at = (starts[:, None] + (ends - starts)[:, None] * (np.arange(last + 1) / last)) * last
    before = np.minimum(at.astype(np.int64), last - 1)
    rows, row = shapes.reshape(-1, shapes.shape[2]), before + (last + 1) * np.arange(len(shapes))[:, None]
    low, high = rows.take(row, axis=0), rows.take(row + 1, axis=0)
    parts: Floats = low + (at - before)[..., None] * (high - low)
    parts[..., INK] = high[..., INK] > 0.5
    return parts


def _stroke_orders(trace: Floats, copies: int, random: np.random.Generator) -> Floats:
    shapes = np.repeat(outline(trace, SEGMENTS)[None], copies, axis=0)
    strokes = np.split(trace, np.flatnonzero(trace[1:, INK] == 0) + 1)
    if len(strokes) > 1:
        for copy in np.flatnonzero(random.random(copies) < REORDERED):
            order, flips = random.permutation(len(strokes)), random.random(len(strokes)) < 0.5
            redrawn = np.concatenate([strokes[i][::-1] if flips[i] else strokes[i] for i in order])
            redrawn[:, INK] = np.concatenate([strokes[i][:, INK] for i in order])
            shapes[copy] = outline(redrawn, SEGMENTS)
    return shapes


def _warp(points: Floats, bending: float, random: np.random.Generator) -> Floats:
    """Stretches and bends each path smoothly. Stretching keeps the ends, so a closed path stays closed."""
    copies, count, axes = points.shape
    progress = np.linspace(0, 1, count)[:, None]
    waves = np.cos(np.pi * progress * np.arange(1, WAVES + 1)) / np.sqrt(WAVES / 2)
    stretch = np.exp(waves @ random.normal(0, LOG_STRETCH, (copies, WAVES, 1)))
    drift = np.cumsum(np.diff(points, axis=1, prepend=points[:, :1]) * (stretch - 1), axis=1)
    bend = waves @ random.normal(0, bending, (copies, WAVES, axes))
    warped: Floats = points + drift - progress * drift[:, -1:] + bend
    return warped


def _turn(points: Floats, rotation_rad: float, random: np.random.Generator) -> Floats:
    """A small rotation, by the Cayley transform of a skew matrix, then a small linear map."""
    copies, _, axes = points.shape
    noise = random.normal(0, rotation_rad, (copies, axes, axes))
    skew, identity = (noise - noise.swapaxes(1, 2)) / np.sqrt(8), np.eye(axes)
    rotation = np.linalg.solve(identity - skew, identity + skew)
    turned: Floats = points @ (rotation @ (identity + random.normal(0, AFFINE, (copies, axes, axes))))
    return turned
