"""Searches an uncut path for stretches that may be gestures.

A gesture begins and ends at a breakpoint: a dip in speed, a corner or the end of a stroke. From each
breakpoint the search walks back through the earlier ones, sketches the path between, and proposes the
starts that best fit the templates. Every length is relative to the stretch itself, so units do not matter.

A point is examined once, from the points within a fixed reach of it, so the proposals are the same
however the path arrived.
"""

from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.paths.doubts import (
    DOUBTS,
    LEAD_IN_S,
    LEAD_OUT_S,
    ROUGHNESS_POINTS,
    lead_in,
    measure,
    separation,
)
from kinestream.paths.examples import INK
from kinestream.paths.features import encode_spans
from kinestream.paths.outlines import TINY, distance, resample
from kinestream.paths.templates import SKETCH_SEGMENTS, Templates, sketch

# A track is an array (points, 3 + axes): time, whether the point is a breakpoint, and then a trace.
TIME, BREAK, TRACE = 0, 1, 2

LOOKAHEAD_S, LOOKAHEAD_POINTS = LEAD_OUT_S, 64  # the count bounds a stream whose clock stands still
MAX_POINTS, MIN_POINTS = 4096, 5  # in a candidate
SPEED_WINDOW_S = 0.05  # on either side of a point
NEIGHBOR_S = 0.07  # a dip is the slowest point within this time
BREAK_EVERY_S = 0.25  # smooth movement has no dips, yet a gesture may start in it
# A stretch that begins or ends with a rest has a tighter twin. A rest lasts this long and this share of the
# stretch, and stays within this share of its reach.
RESTING_S, RESTING_SHARE, RESTING_RADIUS = 0.3, 0.1, 0.03
STEP_RADIUS = 0.03  # of the distance reached so far: shorter steps are jitter
START_SPACING = 0.03  # of the length: closer starts give the same sketch
MIN_FIT = 0.55
LONGER_BY = 0.002  # an earlier start must fit this much better
LEAD_IN_COST = 0.1  # any piece of a line fits a swipe, so prefer the piece that starts from rest
PROPOSALS = 4  # for each end, and as many again of whole strokes
RESULT_COLUMNS = 3 + len(DOUBTS)  # start, end, fit, doubts


class Proposals(NamedTuple):
    """In order of their ends."""

    starts: Floats
    ends: Floats
    fits: Floats
    volleys: Packed


@kernel()
def _is_breakpoint(track: Floats, i: int) -> bool:
    t, trace = track[:, TIME], track[:, TRACE:]
    if i == 0 or i == len(t) - 1 or not trace[i, INK] or not trace[i + 1, INK]:
        return True
    previous = i - 1
    while previous > 0 and not track[previous, BREAK]:
        previous -= 1
    if max(t[i] - t[previous], t[i + 1] - t[i]) >= BREAK_EVERY_S or i - previous >= ROUGHNESS_POINTS:
        return True
    speed = separation(t, trace, i, SPEED_WINDOW_S, SPEED_WINDOW_S)
    for side in (-1, 1):
        j = i + side
        while 0 <= j < len(t) and abs(t[j] - t[i]) <= NEIGHBOR_S and abs(j - i) < ROUGHNESS_POINTS:
            other = separation(t, trace, j, SPEED_WINDOW_S, SPEED_WINDOW_S)
            # Of equally slow points the first is the dip. The margin keeps rounding from choosing.
            if other <= speed * (1 - side * 1e-6) and (side < 0 or speed > 0):
                return False
            j += side
    return True


@kernel()
def _rests(t: Floats, trace: Floats, i: int, seconds: float, radius: float) -> bool:
    """Whether the pen stays down and near point i for so many seconds after it, or, if negative, before."""
    side = 1 if seconds > 0 else -1
    j = i + side
    while 0 <= j < len(t) and trace[max(j, j - side), INK] and distance(trace, i, j) <= radius:
        if (t[j] - t[i]) / seconds > 1:
            return True
        j += side
    return False


@kernel()
def _fit_labels(
    vector: Floats, duration_s: float, sketches: Floats, labels: Integers, durations_s: Floats, fits: Floats
) -> float:
    """Sets each label's best fit to a sketch, among examples of a like duration. Returns the best of all."""
    dots = np.zeros(len(labels))
    for k in range(len(vector)):
        for example in range(len(labels)):
            dots[example] += vector[k] * sketches[k, example]
    fits[:] = 0.0
    best = 0.0
    for example in range(len(labels)):
        if durations_s[0, example] <= duration_s <= durations_s[1, example]:
            fits[labels[example]] = max(fits[labels[example]], dots[example])
            best = max(best, dots[example])
    return best


@kernel()
def _starts(track: Floats, end: int, sketches: Floats, labels: Integers, durations_s: Floats, strokes: int) -> Floats:
    """(labels + PROPOSALS, 3): fit, start and mean speed of each label's best stretch, then of whole strokes."""
    t, trace = track[:, TIME], track[:, TRACE:]
    fits = np.empty(labels.max() + 1)
    best = np.zeros((len(fits) + PROPOSALS, 3))
    shortest_s, longest_s = durations_s.min(), durations_s.max()
    ends_stroke = end == len(t) - 1 or not trace[end + 1, INK]

    # The thinned path grows backward from the last row of `walked`.
    walked = np.ones((min(end + 2, MAX_POINTS + 1), trace.shape[1]))
    head, kept, lifts = len(walked) - 1, end, 0
    for axis in range(1, trace.shape[1]):
        walked[head, axis] = trace[end, axis]
    reach = length = tried_length = 0.0
    for start in range(end - 1, max(end - MAX_POINTS, -1), -1):
        duration_s = t[end] - t[start]
        reach = max(reach, distance(trace, start, end))
        if duration_s > longest_s:
            break
        lifts += not trace[start + 1, INK]
        for axis in range(1, trace.shape[1]):
            walked[head - 1, axis] = trace[start, axis]
        first, step = head - 1, distance(trace, start, kept)
        so_far = length + step
        if step > STEP_RADIUS * reach:
            head, kept, length = first, start, so_far
        if not track[start, BREAK] or end - start < MIN_POINTS - 1 or duration_s < shortest_s or not reach:
            continue

        speed = so_far / max(duration_s, TINY)
        if ends_stroke and not trace[start, INK] and 0 < lifts <= min(strokes, PROPOSALS) and strokes > 1:
            # Sketches know only the order of strokes that was taught. The network knows the others.
            best[-lifts, 0], best[-lifts, 1], best[-lifts, 2] = 2.0, start, speed
        elif so_far > (1 + START_SPACING) * tried_length:
            resting_s, radius = max(RESTING_S, RESTING_SHARE * duration_s), RESTING_RADIUS * reach
            if _rests(t, trace, end, -resting_s, radius) or _rests(t, trace, start, resting_s, radius):
                continue
            tried_length = so_far
            vector = sketch(resample(walked[first:], SKETCH_SEGMENTS))
            if _fit_labels(vector, duration_s, sketches, labels, durations_s, fits) > MIN_FIT:
                cost = LEAD_IN_COST * lead_in(t, trace, start, speed)
                for label in range(len(fits)):
                    if fits[label] - cost > max(best[label, 0] + LONGER_BY, MIN_FIT):
                        best[label, 0], best[label, 1], best[label, 2] = fits[label] - cost, start, speed
    return best


@kernel()
def _needless_points(t: Floats, examined: int, longest_s: float) -> int:
    """How many of the oldest points no later search can reach."""
    oldest_s, in_reach = t[min(examined, len(t) - 1)] - longest_s - LEAD_IN_S - RESTING_S, 0
    while t[in_reach] < oldest_s:
        in_reach += 1
    return max(max(in_reach, examined - MAX_POINTS - LOOKAHEAD_POINTS) - ROUGHNESS_POINTS - 1, 0)


@kernel("Tuple((optional(f8[:, ::1]), i8, i8))(f8[:, ::1], i8, b1, f8[:, ::1], i8[::1], f8[:, ::1], i8, f8)")
def _search(
    track: Floats,
    examined: int,
    to_end: bool,
    sketches: Floats,
    labels: Integers,
    durations_s: Floats,
    strokes: int,
    longest_s: float,
) -> tuple[Floats | None, int, int]:
    found, count = np.empty((PROPOSALS, RESULT_COLUMNS)), 0
    for end in range(examined, len(track)):
        horizon = end
        while horizon < min(len(track), end + LOOKAHEAD_POINTS):
            if track[horizon, TIME] >= track[end, TIME] + LOOKAHEAD_S:
                break
            horizon += 1
        if horizon == len(track) and not to_end:
            break
        seen, examined = track[: horizon + 1], end + 1
        track[end, BREAK] = _is_breakpoint(seen, end)
        if not track[end, BREAK]:
            continue

        best = _starts(seen, end, sketches, labels, durations_s, strokes)
        for _ in range(PROPOSALS + np.count_nonzero(best[-PROPOSALS:, 0])):
            choice = best[:, 0].argmax()
            fit, start, speed = best[choice, 0], int(best[choice, 1]), best[choice, 2]
            if not fit:
                break
            for other in range(len(best)):
                if best[other, 1] == start:
                    best[other, 0] = 0.0
            if count == len(found):
                found = np.concatenate((found, found))
            if measure(seen[:, TIME], seen[:, TRACE:], start, end, speed, found[count, 3:]):
                found[count, 0], found[count, 1], found[count, 2] = start, end, fit
                count += 1
    return found[:count] if count else None, examined, _needless_points(track[:, TIME], examined, longest_s)


def propose(track: Floats, examined: int, templates: Templates, to_end: bool) -> tuple[Proposals | None, int, int]:
    """Searches a track's points from `examined` on, and marks their breakpoints in it.

    The newest points wait for their lookahead, unless `to_end`. Also returns how many are now examined, and how many
    of the oldest are no longer needed.
    """
    found, examined, needless = _search(track, examined, to_end, *templates)
    if found is None:
        return None, examined, needless
    spans = found[:, :2].astype(np.int64)
    starts, ends = track[:, TIME].take(spans).T
    return Proposals(starts, ends, found[:, 2], encode_spans(track[:, TRACE:], spans, found[:, 3:])), examined, needless
