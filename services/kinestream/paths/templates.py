"""Coarse sketches of the examples, against which a stream is searched."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.kernel import kernel
from kinestream.paths.examples import INK, times_of, trace_of
from kinestream.paths.idle import moving_span
from kinestream.paths.outlines import TINY, distance, outline
from kinestream_schemas.library import Example

SKETCH_SEGMENTS = 16
SPEED_RANGE = 3.5  # a gesture may be this many times faster or slower than an example
UNTIMED_S = (0.1, 8.0)  # how long it may take when the example has no times
MAX_DURATION_S = 120.0


class Templates(NamedTuple):
    sketches: Floats  # (sketch length, examples)
    labels: Integers  # (examples,), numbered from 0
    durations_s: Floats  # (2, examples): the shortest and the longest that a match may take
    strokes: int  # the most that an example has
    longest_s: float  # of those durations


@kernel("f8[::1](f8[:, ::1])")
def sketch(shape: Floats) -> Floats:
    """A unit vector, half of centered positions and half of headings: a dot product compares two outlines."""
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


def sketch_of(trace: Floats) -> Floats:
    return sketch(outline(trace, SKETCH_SEGMENTS))


def make_templates(examples: Sequence[Example]) -> Templates:
    """From one or more examples with the same number of axes."""
    traces = [trace_of(example) for example in examples]
    spans_s = [_durations_s(example, trace) for example, trace in zip(examples, traces, strict=True)]
    durations_s = np.minimum(np.column_stack(spans_s), MAX_DURATION_S)
    return Templates(
        sketches=np.column_stack([sketch_of(trace) for trace in traces]),
        labels=np.unique([example.label for example in examples], return_inverse=True)[1],
        durations_s=durations_s,
        strokes=max(int((trace[:, INK] == 0).sum()) for trace in traces),
        longest_s=float(durations_s.max()),
    )


def _durations_s(example: Example, trace: Floats) -> tuple[float, float]:
    (sets_off, arrives), t = moving_span(trace[:, 1:]), times_of(example)
    moving_s = float(t[arrives] - t[sets_off])
    if example.t is None or moving_s < 0.05:  # too quick for a hand: stamped in a burst
        return UNTIMED_S
    return moving_s / SPEED_RANGE, moving_s * SPEED_RANGE + 0.25
