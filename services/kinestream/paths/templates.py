"""Templates for the encoder's search: a coarse descriptor and a range of durations for each example.

Comparing two descriptors takes one dot product, so the search can try many starts before it extracts any features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.kernel import kernel
from kinestream.paths.examples import PEN_DOWN, moving_span, times_of, trace_of
from kinestream.paths.geometry import TINY, distance, resample_shape
from kinestream_schemas.library import Example


@dataclass(frozen=True)
class DurationTuning:
    speed_range: float = 3.5  # A gesture may be this many times faster or slower than an example.
    slack_s: float = 0.25  # It may also take this much longer than that.
    min_timed_s: float = 0.05  # No hand is quicker than this, so such an example's points were stamped in a burst.
    untimed_s: tuple[float, float] = (0.1, 8.0)  # How long a gesture may take if its example has no usable times.
    max_duration_s: float = 120.0  # No gesture may take longer, which bounds the history that a stream keeps.


DURATIONS = DurationTuning()
DESCRIPTOR_SEGMENTS = 16  # A path is resampled to this many segments for its coarse descriptor.


class Templates(NamedTuple):
    descriptors: Floats  # (descriptor length, examples)
    labels: Integers  # (examples,): each one's label, numbered from 0.
    durations_s: Floats  # (2, examples): the shortest and the longest time that a match may take.
    strokes: int  # The most strokes that any example has.
    longest_s: float  # The longest of `durations_s`.


@kernel("f8[::1](f8[:, ::1])")
def coarse_descriptor(shape: Floats) -> Floats:
    """A unit vector for a resampled trace. One half holds its centered positions, and the other its directions."""
    axes, segments = shape.shape[1] - 1, len(shape) - 1
    vector, spread = np.empty(2 * axes * segments), TINY
    for axis in range(1, axes + 1):
        center = 0.0
        for i in range(segments):
            center += (shape[i, axis] + shape[i + 1, axis]) / (2 * segments)
        for i in range(segments):
            offset = (shape[i, axis] + shape[i + 1, axis]) / 2 - center
            vector[i * axes + axis - 1] = offset
            spread += offset * offset
    for i in range(segments):
        length = max(distance(shape, i + 1, i), TINY) * sqrt(2 * segments)
        for axis in range(1, axes + 1):
            vector[i * axes + axis - 1] /= sqrt(2 * spread)
            vector[(segments + i) * axes + axis - 1] = (shape[i + 1, axis] - shape[i, axis]) / length
    return vector


def coarse_descriptor_of(trace: Floats) -> Floats:
    return coarse_descriptor(resample_shape(trace, DESCRIPTOR_SEGMENTS))


def make_templates(examples: Sequence[Example]) -> Templates:
    """The templates of one or more examples that have the same number of axes."""
    traces = [trace_of(example) for example in examples]
    spans_s = [_durations_s(example, trace) for example, trace in zip(examples, traces, strict=True)]
    durations_s = np.minimum(np.column_stack(spans_s), DURATIONS.max_duration_s)
    return Templates(
        descriptors=np.column_stack([coarse_descriptor_of(trace) for trace in traces]),
        labels=np.unique([example.label for example in examples], return_inverse=True)[1],
        durations_s=durations_s,
        strokes=max(int((trace[:, PEN_DOWN] == 0).sum()) for trace in traces),
        longest_s=float(durations_s.max()),
    )


def _durations_s(example: Example, trace: Floats) -> tuple[float, float]:
    (starts_moving, stops_moving), t = moving_span(trace[:, 1:]), times_of(example)
    moving_s = float(t[stops_moving] - t[starts_moving])
    if example.t is None or moving_s < DURATIONS.min_timed_s:
        return DURATIONS.untimed_s
    return moving_s / DURATIONS.speed_range, moving_s * DURATIONS.speed_range + DURATIONS.slack_s
