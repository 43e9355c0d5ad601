"""Nearest neighbor by dtaidistance's DTW, on 32 points with a window of 5. Prints seconds each, and the share right."""

import json

import numpy as np
from drawn_gestures import ATTEMPTS, EXAMPLES
from dtaidistance import dtw_ndim
from measuring import seconds


def outline(path):
    points = np.column_stack([path.x, path.y])
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T))]
    points = np.column_stack([np.interp(np.linspace(0, along[-1], 32), along, axis) for axis in points.T])
    return (points - points.mean(axis=0)) / points.std()


def nearest(path):
    SERIES[0] = outline(path)
    block = (0, 1), (1, len(SERIES))
    distances = dtw_ndim.distance_matrix_fast(SERIES, window=5, block=block, compact=True, parallel=False)
    return EXAMPLES[np.argmin(distances)][0]


SERIES = np.array([np.zeros((32, 2)), *(outline(path) for _, path in EXAMPLES)])
each = seconds(lambda: [nearest(path) for _, path in ATTEMPTS], 9) / len(ATTEMPTS)
print(json.dumps([each, np.mean([nearest(path) == label for label, path in ATTEMPTS])]))
