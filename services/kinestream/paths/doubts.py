"""Signs that a stretch of a stream was not meant as a gesture, whatever its shape.

Each runs from 0 to 1, and is coded by a row of neurons that come on one after another.
"""

from math import log

import numpy as np

from kinestream.arrays import BoolArray, Floats
from kinestream.kernel import kernel
from kinestream.paths.examples import INK
from kinestream.paths.outlines import TINY, distance, extent, roughness

DOUBTS = ("lead_in", "lead_out", "roughness", "stride", "pause")
LEVELS = 8
DOUBT_NEURONS = len(DOUBTS) * LEVELS
LEVEL_THRESHOLDS = (np.arange(LEVELS) + 0.5) / LEVELS

# Each pair holds the measures at which a doubt begins and is full.
LEAD_IN_S, LEAD_IN_SPEED = 0.2, (0.2, 1.5)  # speed just before, over the candidate's own
LEAD_OUT_S, LEAD_OUT_SPEED = 0.12, (0.1, 1.0)  # and just after
CLARITY = (30.0, 5.0)  # extent over roughness; white noise stays under 4
STRIDE = (0.15, 0.4)  # the longest step's share of the length
PAUSE_S, PAUSE_SHARE = (
    (0.4, 0.9),
    (0.2, 0.45),
)  # the longest rest: it must be both long, and long for this one

ROUGHNESS_POINTS = 24  # a short candidate is judged with the points before it
REST_RADIUS = 0.04  # of the extent
JUMP_SHARE, JUMP_RATIO = 0.2, 5.0  # a step with this share of the length, this many times its neighbors


@kernel()
def _ramp(measure: float, begins: float, full: float) -> float:
    return min(max((measure - begins) / (full - begins), 0.0), 1.0)


@kernel()
def separation(t: Floats, trace: Floats, i: int, before_s: float, after_s: float) -> float:
    """The distance between where the pen was `before_s` before point i and `after_s` after, in its stroke."""
    early, late = i, i
    while early > 0 and trace[early, INK] and t[early] > t[i] - before_s:
        early -= 1
    while late < len(t) - 1 and trace[late + 1, INK] and t[late] < t[i] + after_s:
        late += 1
    # Both have overshot their moments, so each is drawn back toward its inner neighbor.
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
    return _ramp(separation(t, trace, start, LEAD_IN_S, 0.0) / LEAD_IN_S / speed, *LEAD_IN_SPEED)


@kernel()
def _drawn_step(trace: Floats, i: int) -> float:
    return distance(trace, i, i - 1) if 0 < i < len(trace) and trace[i, INK] else 0.0


@kernel()
def _longest_rest_s(t: Floats, trace: Floats, start: int, end: int, radius: float) -> float:
    longest_s, since = 0.0, start
    for i in range(start + 1, end + 1):
        if not trace[i, INK]:  # finding the next stroke's place takes time, and is no rest
            since = i
        while since < i - 1 and distance(trace, i, since) > radius:
            since += 1
        longest_s = max(longest_s, t[i] - t[since])
    return longest_s


@kernel()
def measure(t: Floats, trace: Floats, start: int, end: int, speed: float, doubts: Floats) -> bool:
    """Fills in the doubts about points start..end. False if they are noise or a jump, beyond any doubt."""
    size = extent(trace[start : end + 1])
    clarity = size / max(roughness(trace[max(min(start, end - ROUGHNESS_POINTS), 0) :]), size * 1e-6)
    length = stride = jump = 0.0
    for i in range(start + 1, end + 1):
        length += distance(trace, i, i - 1)
        step = _drawn_step(trace, i)
        stride = max(stride, step)
        # Neighbors once removed, because one wild fix makes two long steps.
        if step > jump and step > JUMP_RATIO * max(_drawn_step(trace, i - 2), _drawn_step(trace, i + 2)):
            jump = step
    if not clarity > CLARITY[1] or jump > JUMP_SHARE * length or stride > length / 2:
        return False

    rest_s = _longest_rest_s(t, trace, start, end, REST_RADIUS * size)
    doubts[0] = lead_in(t, trace, start, speed)
    doubts[1] = _ramp(separation(t, trace, end, 0.0, LEAD_OUT_S) / LEAD_OUT_S / speed, *LEAD_OUT_SPEED)
    doubts[2] = _ramp(log(clarity), log(CLARITY[0]), log(CLARITY[1]))
    doubts[3] = _ramp(stride / length, *STRIDE)
    doubts[4] = min(_ramp(rest_s, *PAUSE_S), _ramp(rest_s / max(t[end] - t[start], TINY), *PAUSE_SHARE))
    return True


def doubt_activations(doubts: Floats) -> BoolArray:
    """(candidates, DOUBT_NEURONS), from doubts of shape (candidates, len(DOUBTS))."""
    return (doubts[:, :, None] > LEVEL_THRESHOLDS).reshape(-1, DOUBT_NEURONS)
