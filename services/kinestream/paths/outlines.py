"""The geometry of a trace, an array (points, 1 + axes) of ink and coordinates."""

from math import sqrt

import numpy as np

from kinestream.arrays import Floats
from kinestream.kernel import kernel
from kinestream.paths.examples import INK

# Moves below a radius are jitter. It follows the trace's own roughness, within these shares of its extent.
MIN_RADIUS = 0.01
MAX_RADIUS = 0.06
RADIUS_PER_ROUGHNESS = 2.0
TINY = 1e-300


@kernel()
def distance(trace: Floats, i: int, j: int) -> float:
    squared = 0.0
    for axis in range(1, trace.shape[1]):
        squared += (trace[i, axis] - trace[j, axis]) ** 2
    return sqrt(squared)


@kernel()
def extent(trace: Floats) -> float:
    """The diagonal of the bounding box."""
    squared = 0.0
    for axis in range(1, trace.shape[1]):
        low = high = trace[0, axis]
        for i in range(len(trace)):
            low, high = min(low, trace[i, axis]), max(high, trace[i, axis])
        squared += (high - low) ** 2
    return sqrt(squared)


@kernel()
def roughness(trace: Floats) -> float:
    """The mean length of the second difference within strokes: about 3σ for white noise of σ."""
    total, count = 0.0, 0
    for i in range(1, len(trace) - 1):
        if trace[i, INK] and trace[i + 1, INK]:
            squared = 0.0
            for axis in range(1, trace.shape[1]):
                squared += (trace[i + 1, axis] - 2 * trace[i, axis] + trace[i - 1, axis]) ** 2
            total += sqrt(squared)
            count += 1
    return total / max(count, 1)


@kernel()
def thin(trace: Floats) -> Floats:
    """Drops points within the jitter radius of the last one kept, so that a pause adds no length."""
    size = extent(trace)
    radius = min(max(RADIUS_PER_ROUGHNESS * roughness(trace), MIN_RADIUS * size), MAX_RADIUS * size)
    thinned = np.empty(trace.shape)
    count = last = 0
    for i in range(len(trace)):
        ends_stroke = i == 0 or i == len(trace) - 1 or not trace[i, INK] or not trace[i + 1, INK]
        if ends_stroke or distance(trace, i, last) > radius:
            for column in range(trace.shape[1]):
                thinned[count, column] = trace[i, column]
            count, last = count + 1, i
    return thinned[:count]


@kernel()
def resample(trace: Floats, segments: int) -> Floats:
    """(segments + 1, 1 + axes): points at equal distances along the trace, each with its share of ink."""
    along, inked = np.zeros(len(trace)), np.zeros(len(trace))
    for i in range(1, len(trace)):
        step = distance(trace, i, i - 1)
        along[i], inked[i] = along[i - 1] + step, inked[i - 1] + step * trace[i, INK]
    spacing = max(along[-1] / segments, TINY)

    even = np.empty((segments + 1, trace.shape[1]))
    i, inked_before = 1, 0.0
    for point in range(segments + 1):
        while i < len(trace) - 1 and along[i] < point * spacing:
            i += 1
        share = min((point * spacing - along[i - 1]) / max(along[i] - along[i - 1], TINY), 1.0)
        for axis in range(1, trace.shape[1]):
            even[point, axis] = trace[i - 1, axis] + share * (trace[i, axis] - trace[i - 1, axis])
        inked_here = inked[i - 1] + share * (inked[i] - inked[i - 1])
        even[point, INK], inked_before = max(inked_here - inked_before, 0.0) / spacing, inked_here
    return even


@kernel("f8[:, ::1](f8[:, :], i8)")
def outline(trace: Floats, segments: int) -> Floats:
    """The shape of a trace of two points or more, free of its timing and jitter."""
    return resample(thin(trace), segments)
