"""Recurrence plots, and the descriptors of their gradient directions (Junejo, Dexter, Laptev and Pérez).

A recurrence plot, or self-similarity matrix, holds the distance between every two frames. From another viewpoint the
frames look different, but which of them are alike hardly changes, so its descriptors depend little on the view. Each
descriptor is a HOG of a half-disc that stands on the plot's diagonal.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Float32Array, Floats, Integers
from kinestream.errors import InputError
from kinestream.kernel import kernel

SIZE = 32  # A span of any duration is resampled to this many steps, so that its pace does not matter.
CELLS = 11  # A half-disc has log-polar cells: a center, and two rings of five sectors.
DIRECTIONS = 8  # The bins in each cell's histogram.


@dataclass(frozen=True)
class RecurrenceTuning:
    stride: int = 2  # The steps along the diagonal from one descriptor to the next.
    radii: tuple[int, ...] = (8, 20)  # In steps. A descriptor has a half-disc of each size.
    blur_steps: float = 0.7  # The sigma of the Gaussian with which a plot is resampled.
    blur_frames: float = 0.4  # That Gaussian is widened by this sigma in frames, to interpolate between sparse frames.


TUNING = RecurrenceTuning()

POSITIONS = SIZE // TUNING.stride  # The number of descriptors of a span.


def recurrence_matrix(frames: ArrayLike) -> Floats:
    """The Euclidean distance between every two frames, not binarized. A frame is a number, vector or image.

    >>> recurrence_matrix([[0, 0], [3, 4], [0, 0]])
    array([[0., 5., 0.],
           [5., 0., 5.],
           [0., 5., 0.]])
    """
    values = np.asarray(frames, dtype=np.float64)
    if not values.ndim or not values.size or not np.isfinite(values).all():
        raise InputError("a recurrence matrix needs one or more frames of finite numbers")
    vectors = (values - values[0]).reshape(len(values), -1)  # A large offset would cost the products precision.
    products = vectors @ vectors.T
    squares = products.diagonal()
    return np.asarray(np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0)), np.float64)


def resampled(plots: Float32Array, t: Floats) -> Float32Array:
    """Resamples (plots, frames, frames) to (plots, SIZE, SIZE), at even steps of time and slightly smoothed."""
    step_s = max(t[-1] - t[0], 1e-3) / (SIZE - 1)
    width_s = np.hypot(TUNING.blur_steps * step_s, TUNING.blur_frames * (t[-1] - t[0]) / max(len(t) - 1, 1))
    offsets = ((t[0] + step_s * np.arange(SIZE)[:, None] - t) / width_s) ** 2
    weights = np.exp(-0.5 * np.minimum(offsets - offsets.min(axis=1, keepdims=True), 40)).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights @ plots @ weights.T, np.float32)


@cache
def _half_discs() -> Integers:
    """(entries, 3): a row and a column above the diagonal, and the number of a log-polar cell that contains them."""
    rows, columns = np.triu_indices(SIZE, 1)
    entries = []
    for position in range(POSITIONS):
        center = TUNING.stride * (position + 0.5) - 0.5
        along, away = rows + columns - 2 * center, columns - rows
        distance = np.hypot(along, away) / np.sqrt(2)
        sector = (np.arctan2(away, along) / np.pi * 5).astype(np.int64)
        for disc, radius in enumerate(TUNING.radii):
            cell = np.where(distance < radius / 4, 0, 1 + sector + 5 * (distance >= radius / 2))
            number = (position * len(TUNING.radii) + disc) * CELLS + cell
            entries.append(np.column_stack([rows, columns, number])[distance < radius])
    return np.concatenate(entries)


@kernel("f4[:, :, ::1](f4[:, :, ::1], f4[:, :, ::1], i8[:, ::1], i8)")
def _pool(lengths: Float32Array, directions: Float32Array, entries: Integers, cells: int) -> Float32Array:
    """(plots, cells, DIRECTIONS): histograms, in which a gradient's length is split between its two nearest bins."""
    bins = np.zeros((len(lengths), cells, DIRECTIONS), np.float32)
    for plot in range(len(lengths)):
        for entry in range(len(entries)):
            row, column, cell = entries[entry, 0], entries[entry, 1], entries[entry, 2]
            lower = int(directions[plot, row, column])
            share = directions[plot, row, column] - lower
            bins[plot, cell, lower % DIRECTIONS] += lengths[plot, row, column] * (1 - share)
            bins[plot, cell, (lower + 1) % DIRECTIONS] += lengths[plot, row, column] * share
    return bins


def descriptors(plots: Float32Array) -> Float32Array:
    """(POSITIONS, plots × radii × CELLS × DIRECTIONS): the descriptors of resampled plots.

    Each half-disc gives the square root of the distribution of its gradients over its cells and directions.
    """
    down, across = np.gradient(plots, axis=(1, 2))
    lengths, angles = cv2.cartToPolar(across.reshape(-1, SIZE), down.reshape(-1, SIZE))
    directions = np.asarray(angles * (DIRECTIONS / 2 / np.pi), np.float32).reshape(plots.shape)
    cells = POSITIONS * len(TUNING.radii) * CELLS
    bins = _pool(np.asarray(lengths, np.float32).reshape(plots.shape), directions, _half_discs(), cells)
    discs = bins.reshape(len(plots), POSITIONS, len(TUNING.radii), -1)
    roots = np.sqrt(discs / (discs.sum(axis=3, keepdims=True) + 1e-9) / (len(plots) * len(TUNING.radii)))
    return np.asarray(roots.swapaxes(0, 1).reshape(POSITIONS, -1), np.float32)
