"""Divides values into a low group and a high one."""

import numpy as np

from kinestream.arrays import Float32Array


def split(values: Float32Array) -> float:
    """Half-way between the two groups' means (Ridler and Calvard). The values must not all be equal."""
    threshold = float(values.mean())
    for _ in range(10):
        threshold = float(values[values > threshold].mean() + values[values <= threshold].mean()) / 2
    return threshold


def about_split(values: Float32Array) -> Float32Array:
    """Scaled so that the two groups' means are at −1 and 1.

    >>> about_split(np.array([2.0, 2, 2, 8]))
    array([-1., -1., -1.,  1.], dtype=float32)
    """
    threshold = split(values)
    return np.asarray((values - threshold) / (values[values > threshold].mean() - threshold), np.float32)
