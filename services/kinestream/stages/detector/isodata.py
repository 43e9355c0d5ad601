"""ISODATA thresholding, which is k-means with two clusters in one dimension.

The saliency methods use it to divide a map into object and background without a fixed threshold.
"""

import numpy as np

from kinestream.arrays import Float32Array


def isodata_threshold(values: Float32Array) -> float:
    """The threshold halfway between the means of the values above it and below it. They must not all be equal."""
    threshold = float(values.mean())
    for _ in range(10):
        threshold = float(values[values > threshold].mean() + values[values <= threshold].mean()) / 2
    return threshold


def isodata_normalized(values: Float32Array) -> Float32Array:
    """Shifts and scales the values so that the threshold is at 0, and the two clusters' means are at −1 and 1.

    >>> isodata_normalized(np.array([2.0, 2, 2, 8]))
    array([-1., -1., -1.,  1.], dtype=float32)
    """
    threshold = isodata_threshold(values)
    return np.asarray((values - threshold) / (values[values > threshold].mean() - threshold), np.float32)
