"""Measures a trace, and resamples it by arc length so that its shape no longer depends on its speed or sample rate.

A trace is an array (points, 1 + axes) that has a pen-down flag and then the coordinates.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.kernel import kernel
from kinestream.paths.examples import PEN_DOWN

TINY = 1e-300  # Keeps a divisor above zero without changing any real length, whatever its unit.


class JitterTuning(NamedTuple):
    """A move that is shorter than the jitter radius is sensor noise."""

    radius_per_roughness: float = 2.0  # The radius is this many times the trace's own roughness.
    min_radius: float = 0.01  # It is at least this share of the trace's extent.
    max_radius: float = 0.06  # It is at most this share, so that a trace of few points keeps its corners.


JITTER = JitterTuning()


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
        if trace[i, PEN_DOWN] and trace[i + 1, PEN_DOWN]:
            squared = 0.0
            for axis in range(1, trace.shape[1]):
                squared += (trace[i + 1, axis] - 2 * trace[i, axis] + trace[i - 1, axis]) ** 2
            total += sqrt(squared)
            count += 1
    return total / max(count, 1)


@kernel()
def remove_jitter(trace: Floats) -> Floats:
    """Drops points within the jitter radius of the last one kept, so that a pause adds no length."""
    size = extent(trace)
    radius = JITTER.radius_per_roughness * roughness(trace)
    radius = min(max(radius, JITTER.min_radius * size), JITTER.max_radius * size)
    kept = np.empty(trace.shape)
    count = last = 0
    for i in range(len(trace)):
        ends_stroke = i == 0 or i == len(trace) - 1 or not trace[i, PEN_DOWN] or not trace[i + 1, PEN_DOWN]
        if ends_stroke or distance(trace, i, last) > radius:
            for column in range(trace.shape[1]):
                kept[count, column] = trace[i, column]
            count, last = count + 1, i
    return kept[:count]


@kernel()
def resample_by_arc_length(trace: Floats, segments: int) -> Floats:
    """(segments + 1, 1 + axes): points at equal distances along the trace.

    Each point's pen-down flag becomes the share of its segment that was drawn with the pen down.
    """
    along, drawn = np.zeros(len(trace)), np.zeros(len(trace))
    for i in range(1, len(trace)):
        step = distance(trace, i, i - 1)
        along[i], drawn[i] = along[i - 1] + step, drawn[i - 1] + step * trace[i, PEN_DOWN]
    spacing = max(along[-1] / segments, TINY)

    even = np.empty((segments + 1, trace.shape[1]))
    i, drawn_before = 1, 0.0
    for point in range(segments + 1):
        while i < len(trace) - 1 and along[i] < point * spacing:
            i += 1
        share = min((point * spacing - along[i - 1]) / max(along[i] - along[i - 1], TINY), 1.0)
        for axis in range(1, trace.shape[1]):
            even[point, axis] = trace[i - 1, axis] + share * (trace[i, axis] - trace[i - 1, axis])
        drawn_here = drawn[i - 1] + share * (drawn[i] - drawn[i - 1])
        even[point, PEN_DOWN], drawn_before = max(drawn_here - drawn_before, 0.0) / spacing, drawn_here
    return even


@kernel("f8[:, ::1](f8[:, :], i8)")
def resample_shape(trace: Floats, segments: int) -> Floats:
    """The shape of a trace of two points or more, free of its timing and jitter."""
    return resample_by_arc_length(remove_jitter(trace), segments)
