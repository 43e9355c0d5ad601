"""Recurrence plots, and the descriptors of their gradient directions (Junejo, Dexter, Laptev and Pérez).

A plot holds the distance between every two frames. Seen from elsewhere the frames differ, but which of them
are alike hardly does.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Float32Array, Floats, Integers
from kinestream.errors import InputError
from kinestream.kernel import kernel

SIZE = 32  # every stretch of time is resampled to this many steps
STRIDE = 2  # steps between descriptors
RADII = (8, 20)  # of their half-discs, in steps
CELLS, DIRECTIONS = 11, 8  # a center and two rings of five
BLUR_STEPS = 0.7

POSITIONS = SIZE // STRIDE
DESCRIPTOR_SIZE = len(RADII) * CELLS * DIRECTIONS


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
    vectors = (values - values[0]).reshape(len(values), -1)  # an offset would cost the products their precision
    products = vectors @ vectors.T
    squares = products.diagonal()
    return np.asarray(np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0)), np.float64)


def resampled(plots: Float32Array, t: Floats) -> Float32Array:
    """(plots, SIZE, SIZE) at even steps of time, slightly smoothed, from (plots, frames, frames)."""
    step_s = max(t[-1] - t[0], 1e-3) / (SIZE - 1)
    width_s = np.hypot(BLUR_STEPS * step_s, 0.4 * (t[-1] - t[0]) / max(len(t) - 1, 1))
    offsets = ((t[0] + step_s * np.arange(SIZE)[:, None] - t) / width_s) ** 2
    weights = np.exp(-0.5 * np.minimum(offsets - offsets.min(axis=1, keepdims=True), 40)).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights @ plots @ weights.T, np.float32)


@cache
def _half_discs() -> Integers:
    """(entries, 3): a row and column above the diagonal, and a log-polar cell that they lie in."""
    rows, columns = np.triu_indices(SIZE, 1)
    entries = []
    for position in range(POSITIONS):
        center = STRIDE * (position + 0.5) - 0.5
        along, away = rows + columns - 2 * center, columns - rows
        distance = np.hypot(along, away) / np.sqrt(2)
        sector = (np.arctan2(away, along) / np.pi * 5).astype(np.int64)
        for disc, radius in enumerate(RADII):
            cell = np.where(distance < radius / 4, 0, 1 + sector + 5 * (distance >= radius / 2))
            number = (position * len(RADII) + disc) * CELLS + cell
            entries.append(np.column_stack([rows, columns, number])[distance < radius])
    return np.concatenate(entries)


@kernel("f4[:, :, ::1](f4[:, :, ::1], f4[:, :, ::1], i8[:, ::1], i8)")
def _pool(lengths: Float32Array, directions: Float32Array, entries: Integers, cells: int) -> Float32Array:
    """(plots, cells, DIRECTIONS): each gradient's length, shared between the two bins beside its direction."""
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
    """(POSITIONS, plots × DESCRIPTOR_SIZE), of resampled plots.

    In each half-disc on the diagonal, the root of the distribution of gradient directions over its cells.
    """
    down, across = np.gradient(plots, axis=(1, 2))
    lengths, angles = cv2.cartToPolar(across.reshape(-1, SIZE), down.reshape(-1, SIZE))
    directions = np.asarray(angles * (DIRECTIONS / 2 / np.pi), np.float32).reshape(plots.shape)
    bins = _pool(
        np.asarray(lengths, np.float32).reshape(plots.shape), directions, _half_discs(), POSITIONS * len(RADII) * CELLS
    )
    discs = bins.reshape(len(plots), POSITIONS, len(RADII), -1)
    roots = np.sqrt(discs / (discs.sum(axis=3, keepdims=True) + 1e-9) / (len(plots) * len(RADII)))
    return np.asarray(roots.swapaxes(0, 1).reshape(POSITIONS, -1), np.float32)
