"""Rejection features: evidence that a candidate is incidental movement and not a gesture, whatever its shape.

Each feature runs from 0 to 1. It is sent in a thermometer code: a row of neurons that come on one after another.
"""

from math import log
from typing import NamedTuple

import numpy as np

from kinestream.arrays import BoolArray, Floats
from kinestream.kernel import kernel
from kinestream.paths.examples import PEN_DOWN
from kinestream.paths.geometry import TINY, distance, extent, roughness

REJECTION_FEATURES = ("lead_in", "lead_out", "roughness", "longest_step", "pause")  # In their order in a volley.
LEVELS = 8  # The neurons for each feature.
REJECTION_NEURONS = len(REJECTION_FEATURES) * LEVELS
LEVEL_THRESHOLDS = (np.arange(LEVELS) + 0.5) / LEVELS

Ramp = tuple[float, float]  # The measurements at which a feature begins to rise from 0, and at which it reaches 1.


class RejectionTuning(NamedTuple):
    lead_in_s: float = 0.2  # A gesture usually starts from rest, so look for movement in this time before it.
    lead_in_speed: Ramp = (0.2, 1.5)  # The speed in that time, over the candidate's own mean speed.
    lead_out_s: float = 0.12  # Look for movement in this time after it. Every event is delayed by as much.
    lead_out_speed: Ramp = (0.1, 1.0)  # The speed in that time, over the candidate's own mean speed.
    signal_to_noise: Ramp = (30.0, 5.0)  # The extent over the roughness. White noise stays under 4.
    context_points: int = 24  # A shorter candidate borrows earlier points, so that its roughness can be measured.
    longest_step: Ramp = (0.15, 0.4)  # The longest step between two points, as a share of the length.
    pause_s: Ramp = (0.4, 0.9)  # The longest rest within the candidate.
    pause_share: Ramp = (0.2, 0.45)  # That rest as a share of the duration. The lower of the two ramps counts.
    rest_radius: float = 0.04  # The point rests while it stays within this share of the extent.
    jump_share: float = 0.2  # A step is a tracking error if it has more than this share of the length,
    jump_ratio: float = 5.0  # and is also more than this many times as long as the steps near it.


REJECTION = RejectionTuning()


@kernel()
def _ramp(measured: float, begins: float, full: float) -> float:
    return min(max((measured - begins) / (full - begins), 0.0), 1.0)


@kernel()
def displacement(t: Floats, trace: Floats, i: int, before_s: float, after_s: float) -> float:
    """The distance between where the pen was `before_s` before point i and `after_s` after, in its stroke."""
    early, late = i, i
    while early > 0 and trace[early, PEN_DOWN] and t[early] > t[i] - before_s:
        early -= 1
    while late < len(t) - 1 and trace[late + 1, PEN_DOWN] and t[late] < t[i] + after_s:
        late += 1
    # Both points lie beyond the times that were asked for, so each is interpolated toward its inner neighbor.
    after_early, before_late = min(early + 1, i), max(late - 1, i)
    early_excess = max(t[i] - before_s - t[early], 0.0) / max(t[after_early] - t[early], TINY)
    late_excess = max(t[late] - t[i] - after_s, 0.0) / max(t[late] - t[before_late], TINY)
    squared = 0.0
    for axis in range(1, trace.shape[1]):
        start = trace[early, axis] + early_excess * (trace[after_early, axis] - trace[early, axis])
        end = trace[late, axis] + late_excess * (trace[before_late, axis] - trace[late, axis])
        squared += (end - start) ** 2
    return float(squared**0.5)


@kernel()
def lead_in(t: Floats, trace: Floats, start: int, speed: float) -> float:
    """The feature for movement just before `start`. `speed` is the candidate's mean speed."""
    speed_before = displacement(t, trace, start, REJECTION.lead_in_s, 0.0) / REJECTION.lead_in_s
    return _ramp(speed_before / speed, *REJECTION.lead_in_speed)


@kernel()
def _drawn_step(trace: Floats, i: int) -> float:
    return distance(trace, i, i - 1) if 0 < i < len(trace) and trace[i, PEN_DOWN] else 0.0


@kernel()
def _longest_rest_s(t: Floats, trace: Floats, start: int, end: int, radius: float) -> float:
    longest_s, since = 0.0, start
    for i in range(start + 1, end + 1):
        if not trace[i, PEN_DOWN]:  # The time between two strokes does not count as a rest.
            since = i
        while since < i - 1 and distance(trace, i, since) > radius:
            since += 1
        longest_s = max(longest_s, t[i] - t[since])
    return longest_s


@kernel()
def measure_rejection_features(t: Floats, trace: Floats, start: int, end: int, speed: float, features: Floats) -> bool:
    """Fills in `features` for the points from start to end. Returns False if they are certainly noise or a jump."""
    size = extent(trace[start : end + 1])
    signal_to_noise = size / max(roughness(trace[max(min(start, end - REJECTION.context_points), 0) :]), size * 1e-6)
    length = longest_step = jump = 0.0
    for i in range(start + 1, end + 1):
        length += distance(trace, i, i - 1)
        step = _drawn_step(trace, i)
        longest_step = max(longest_step, step)
        # Compare with the steps two away, because a single outlier makes two long steps in a row.
        if step > jump and step > REJECTION.jump_ratio * max(_drawn_step(trace, i - 2), _drawn_step(trace, i + 2)):
            jump = step
    is_noise = not signal_to_noise > REJECTION.signal_to_noise[1]
    if is_noise or jump > REJECTION.jump_share * length or longest_step > length / 2:
        return False

    rest_s = _longest_rest_s(t, trace, start, end, REJECTION.rest_radius * size)
    rest_share = rest_s / max(t[end] - t[start], TINY)
    speed_after = displacement(t, trace, end, 0.0, REJECTION.lead_out_s) / REJECTION.lead_out_s
    features[0] = lead_in(t, trace, start, speed)
    features[1] = _ramp(speed_after / speed, *REJECTION.lead_out_speed)
    features[2] = _ramp(log(signal_to_noise), log(REJECTION.signal_to_noise[0]), log(REJECTION.signal_to_noise[1]))
    features[3] = _ramp(longest_step / length, *REJECTION.longest_step)
    features[4] = min(_ramp(rest_s, *REJECTION.pause_s), _ramp(rest_share, *REJECTION.pause_share))
    return True


def rejection_activations(features: Floats) -> BoolArray:
    """(candidates, REJECTION_NEURONS): the thermometer code of features that have a row for each candidate."""
    return (features[:, :, None] > LEVEL_THRESHOLDS).reshape(-1, REJECTION_NEURONS)
