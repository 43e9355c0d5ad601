"""The neuron layout: which neurons a path activates.

Three population maps describe its shape, each pairing where a segment is with which way it points:

1. progress along the path × direction, which knows the order of strokes;
2. position × direction, which forgives uneven pacing;
3. position of the ink × orientation without sign, which forgives any order and direction of strokes.

Each cell drives three neurons of rising threshold. The last neurons of a volley carry its doubts.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise, product
from math import ceil, exp, sqrt
from typing import NamedTuple

import numpy as np

from kinestream.arrays import BoolArray, Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.paths.doubts import DOUBT_NEURONS, doubt_activations
from kinestream.paths.examples import INK
from kinestream.paths.outlines import TINY, outline
from kinestream.spiking.coding import pack

CODE = 1  # the layout's version: raise it when a volley changes its meaning

SEGMENTS = 32
SMOOTHING = 0.1  # the weight of each neighbor
WHITENING = 0.2  # 0 keeps the aspect ratio; 0.5 would stretch every path to a square
SHARPNESS = 8.0  # κ of the direction cells' von Mises tuning
PROGRESS_CELLS, PROGRESS_WIDTH = 10, 0.09
THRESHOLDS = 0.5, 1.1, 1.8  # in units of the map's root mean square
FAR = 25.0  # widths from a grid's edge, past which no cell responds


class Grid(NamedTuple):
    """Place cells with Gaussian tuning, the same along every axis, in units of the path's radius."""

    cells: int
    reach: float
    width: float


PLACE_GRID = {2: Grid(5, 1.2, 0.42), 3: Grid(3, 1.1, 0.5)}
INK_GRID = {2: Grid(7, 1.2, 0.32), 3: Grid(3, 1.1, 0.5)}


@kernel()
def _normalize(shape: Floats) -> None:
    """Smooths an outline, centers its ink, evens out its axes a little and scales it to radius 1."""
    axes = shape.shape[1] - 1
    weights = shape[1:, INK] + 1e-6  # a path of dots alone has no ink
    weights /= weights.sum()
    variances = np.zeros(axes)
    for axis in range(1, axes + 1):
        before = shape[0, axis]
        for i in range(1, SEGMENTS):
            here = shape[i, axis]
            shape[i, axis] += SMOOTHING * (before - 2 * here + shape[i + 1, axis])
            before = here
        center = 0.0
        for i in range(SEGMENTS):
            center += weights[i] * (shape[i, axis] + shape[i + 1, axis]) / 2
        for i in range(SEGMENTS + 1):
            shape[i, axis] -= center
        for i in range(SEGMENTS):
            variances[axis - 1] += weights[i] * ((shape[i, axis] + shape[i + 1, axis]) / 2) ** 2

    scales, squared_radius = np.empty(axes), TINY
    for axis in range(axes):
        scales[axis] = (axes * variances[axis] / (variances.sum() + TINY) + 0.1) ** -WHITENING
        squared_radius += variances[axis] * scales[axis] ** 2
    for axis in range(axes):
        for i in range(SEGMENTS + 1):
            shape[i, axis + 1] *= scales[axis] / sqrt(squared_radius)


@kernel()
def _headings(shape: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Each segment's drive exp κ(cos − 1) to the direction cells, and to the orientation cells if inked."""
    pairs = len(directions) // 2  # cell c and cell −1 − c are opposite
    signed, unsigned = np.empty((SEGMENTS, 2 * pairs)), np.empty((SEGMENTS, pairs))
    for i in range(SEGMENTS):
        for cell in range(pairs):
            along, squared_length = 0.0, TINY
            for axis in range(1, shape.shape[1]):
                step = shape[i + 1, axis] - shape[i, axis]
                along += step * directions[cell, axis - 1]
                squared_length += step * step
            forward = exp(SHARPNESS * (along / sqrt(squared_length) - 1))
            backward = exp(-2 * SHARPNESS) / forward
            signed[i, cell], signed[i, -1 - cell] = forward, backward
            unsigned[i, cell] = max(forward, backward) * shape[i + 1, INK]
    return signed, unsigned


@kernel()
def _places(shape: Floats, cells: int, reach: float, width: float) -> Floats:
    """(segments, cells ** axes): each segment's drive to a grid, as a product of one Gaussian an axis."""
    drive, gains = np.ones((SEGMENTS, cells ** (shape.shape[1] - 1))), np.empty(cells)
    spacing = 2 * reach / (cells - 1) / width
    narrowing = exp(-(spacing**2))
    for i in range(SEGMENTS):
        filled = 1
        for axis in range(1, shape.shape[1]):
            # From cell to cell a Gaussian changes by a ratio that itself shrinks by a constant factor.
            offset = min(max(((shape[i, axis] + shape[i + 1, axis]) / 2 + reach) / width, -FAR), FAR)
            gain, ratio = exp(-0.5 * offset**2), exp(spacing * (offset - 0.5 * spacing))
            for cell in range(cells):
                gains[cell], gain, ratio = gain, gain * ratio, ratio * narrowing
            for cell in range(cells - 1, -1, -1):  # cell 0 overwrites what the others read, so it goes last
                for other in range(filled):
                    drive[i, cell * filled + other] = gains[cell] * drive[i, other]
            filled *= cells
    return drive


@kernel()
def _pair(where: Floats, which_way: Floats, sums: Floats) -> Floats:
    """Fills the start of `sums` with Σ where × which_way over segments, scaled to a mean of 1. Returns the rest."""
    places, total = where.shape[1], TINY
    for way in range(which_way.shape[1]):
        row = sums[way * places : (way + 1) * places]
        row[:] = 0.0
        for i in range(0, SEGMENTS, 4):  # four at a time, because storing costs more than multiplying
            a, b, c, d = which_way[i, way], which_way[i + 1, way], which_way[i + 2, way], which_way[i + 3, way]
            for k in range(places):
                row[k] += a * where[i, k] + b * where[i + 1, k] + c * where[i + 2, k] + d * where[i + 3, k]
    count = places * which_way.shape[1]
    for cell in range(count):
        total += sums[cell]
    for cell in range(count):
        sums[cell] *= count / total
    return sums[count:]


@kernel("void(f8[:, :], i8[:, :], b1[:, ::1], f8[:, ::1], f8[:, ::1], Tuple((i8, f8, f8)), Tuple((i8, f8, f8)), i8)")
def _activate(
    points: Floats,
    spans: Integers,
    activations: BoolArray,
    progress: Floats,
    directions: Floats,
    place_grid: tuple[int, float, float],
    ink_grid: tuple[int, float, float],
    cells: int,
) -> None:
    """Turns on the shape neurons for each trace. A map is the square root of its sums, so thresholds are squared."""
    sums = np.empty(cells)
    for number in range(len(spans)):
        shape = outline(points[spans[number, 0] : spans[number, 1] + 1], SEGMENTS)
        _normalize(shape)
        signed, unsigned = _headings(shape, directions)
        rest = _pair(progress, signed, sums)
        rest = _pair(_places(shape, *place_grid), signed, rest)
        _pair(_places(shape, *ink_grid), unsigned, rest)
        for level, threshold in enumerate(THRESHOLDS):
            neurons = activations[number, level * cells : (level + 1) * cells]
            for cell in range(cells):
                neurons[cell] = sums[cell] > threshold**2


@cache
def _tuning(axes: int) -> tuple[Floats, Floats, tuple[int, float, float], tuple[int, float, float], int]:
    """The last arguments of `_activate`. Directions lie along the axes and between each pair: 8 in 2-D, 18 in 3-D."""
    segment, cell = ((np.arange(count) + 0.5) / count for count in (SEGMENTS, PROGRESS_CELLS))
    progress = np.exp(-0.5 * ((segment[:, None] - cell) / PROGRESS_WIDTH) ** 2)
    directions = np.array([d for d in product((-1.0, 0.0, 1.0), repeat=axes) if 0 < np.count_nonzero(d) < 3])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    cells = len(directions) * (PROGRESS_CELLS + PLACE_GRID[axes].cells ** axes)
    cells += len(directions) // 2 * INK_GRID[axes].cells ** axes
    return progress, directions, (*PLACE_GRID[axes],), (*INK_GRID[axes],), cells


@cache
def shape_neurons(axes: int) -> int:
    """How many neurons describe the shape, with silent ones that fill the last byte."""
    return 8 * ceil(_tuning(axes)[-1] * len(THRESHOLDS) / 8)


def volley_bytes(axes: int) -> int:
    return (shape_neurons(axes) + DOUBT_NEURONS) // 8


def encode(traces: Sequence[Floats] | Floats, axes: int) -> Packed:
    """(traces, bytes): a packed XOR-phase volley for each trace. A cut recording has no doubts."""
    bounds = [0, *accumulate(map(len, traces))]
    spans = np.array([(first, stop - 1) for first, stop in pairwise(bounds)], np.int64).reshape(-1, 2)
    return encode_spans(np.concatenate(traces) if len(traces) else np.empty((0, 1 + axes)), spans)


def encode_spans(trace: Floats, spans: Integers, doubts: Floats | None = None) -> Packed:
    """As `encode`, for the parts of one trace between pairs of a first and a last point."""
    axes = trace.shape[1] - 1
    activations = np.zeros((len(spans), 8 * volley_bytes(axes)), dtype=bool)
    _activate(trace, spans, activations, *_tuning(axes))
    if doubts is not None:
        activations[:, -DOUBT_NEURONS:] = doubt_activations(doubts)
    return pack(activations)
