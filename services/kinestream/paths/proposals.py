"""Temporal proposals: searches a continuous path for the stretches that may be gestures.

A gesture begins and ends at a breakpoint: a dip in speed, a corner or the end of a stroke. From each breakpoint the
search walks back through the earlier ones, computes a coarse descriptor of the path between, and proposes the starts
that are most similar to the templates. Every length is relative to the stretch itself, so units do not matter.

Each point is examined once, using only points within a fixed lookahead. The proposals are therefore the same however
the path was cut into records.
"""

from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.paths.examples import PEN_DOWN
from kinestream.paths.features import extract_span_volleys
from kinestream.paths.geometry import TINY, distance, resample_by_arc_length
from kinestream.paths.rejection_features import (
    REJECTION,
    REJECTION_FEATURES,
    displacement,
    lead_in,
    measure_rejection_features,
)
from kinestream.paths.templates import DESCRIPTOR_SEGMENTS, Templates, coarse_descriptor

# The search works on rows, an array (points, 3 + axes) with these columns.
TIME = 0
IS_BREAKPOINT = 1
TRACE = 2  # This column and those after it are a trace: the pen-down flag, then the coordinates.

RESULT_COLUMNS = 3 + len(REJECTION_FEATURES)  # A proposal's start, end and similarity, then its rejection features.
WHOLE_STROKES = 2.0  # The similarity given to a series of whole strokes. No real one exceeds 1, so these rank first.


class SearchTuning(NamedTuple):
    max_lookahead_points: int = 64  # Bounds the wait for a point's lookahead when the stream's clock stands still.
    min_points: int = 5  # A stretch with fewer points is not proposed.
    max_points: int = 4096  # Nor is one with more, which bounds a stream's memory and the time of a search.
    speed_window_s: float = 0.05  # A point's speed is measured over this time on either side of it.
    dip_window_s: float = 0.07  # A dip is the slowest point within this time on either side.
    break_every_s: float = 0.25  # Smooth movement has no dips, yet a gesture may start in it, so break this often.
    rest_s: float = 0.3  # A stretch that begins or ends with a rest this long is skipped, since a tighter one exists.
    rest_share: float = 0.1  # Such a rest must also last this share of the stretch's duration.
    rest_radius: float = 0.03  # A rest stays within this share of the stretch's greatest distance from its end.
    jitter_radius: float = 0.03  # A step that is shorter than this share of the same distance is jitter.
    start_spacing: float = 0.03  # Starts that are closer than this share of the length give much the same descriptor.
    min_similarity: float = 0.55  # A stretch must be more similar than this to some template.
    earlier_start_margin: float = 0.002  # An earlier start replaces a later one only if it is this much more similar.
    lead_in_cost: float = 0.1  # Any piece of a line is like a swipe, so prefer the piece that starts from rest.
    proposals: int = 4  # The most for one end. As many series of whole strokes may be proposed besides.


SEARCH = SearchTuning()


class Proposals(NamedTuple):
    """Stretches that may be gestures, in the order of their ends. Starts and ends are in seconds."""

    starts: Floats
    ends: Floats
    similarities: Floats
    volleys: Packed  # A binary feature vector for each.


@kernel()
def _is_breakpoint(rows: Floats, i: int) -> bool:
    """Whether a gesture may begin or end at point i. The breakpoints before it must already be marked."""
    t, trace = rows[:, TIME], rows[:, TRACE:]
    if i == 0 or i == len(t) - 1 or not trace[i, PEN_DOWN] or not trace[i + 1, PEN_DOWN]:
        return True
    previous = i - 1
    while previous > 0 and not rows[previous, IS_BREAKPOINT]:
        previous -= 1
    if max(t[i] - t[previous], t[i + 1] - t[i]) >= SEARCH.break_every_s or i - previous >= REJECTION.context_points:
        return True
    # Speed is measured as displacement over a short window, so a corner shows as a dip too.
    speed = displacement(t, trace, i, SEARCH.speed_window_s, SEARCH.speed_window_s)
    for side in (-1, 1):
        j = i + side
        while 0 <= j < len(t) and abs(t[j] - t[i]) <= SEARCH.dip_window_s and abs(j - i) < REJECTION.context_points:
            other = displacement(t, trace, j, SEARCH.speed_window_s, SEARCH.speed_window_s)
            # Of equally slow points the first is the dip. The margin keeps rounding errors from deciding.
            if other <= speed * (1 - side * 1e-6) and (side < 0 or speed > 0):
                return False
            j += side
    return True


@kernel()
def _rests(t: Floats, trace: Floats, i: int, seconds: float, radius: float) -> bool:
    """Whether the pen stays down and near point i for so many seconds after it, or, if negative, before."""
    side = 1 if seconds > 0 else -1
    j = i + side
    while 0 <= j < len(t) and trace[max(j, j - side), PEN_DOWN] and distance(trace, i, j) <= radius:
        if (t[j] - t[i]) / seconds > 1:
            return True
        j += side
    return False


@kernel()
def _match_labels(
    descriptor: Floats,
    duration_s: float,
    descriptors: Floats,
    labels: Integers,
    durations_s: Floats,
    similarities: Floats,
) -> float:
    """Sets each label's best similarity, among the templates that allow this duration. Returns the best of all."""
    dots = np.zeros(len(labels))
    for k in range(len(descriptor)):
        for example in range(len(labels)):
            dots[example] += descriptor[k] * descriptors[k, example]
    similarities[:] = 0.0
    best = 0.0
    for example in range(len(labels)):
        if durations_s[0, example] <= duration_s <= durations_s[1, example]:
            similarities[labels[example]] = max(similarities[labels[example]], dots[example])
            best = max(best, dots[example])
    return best


@kernel()
def _best_starts(
    rows: Floats, end: int, descriptors: Floats, labels: Integers, durations_s: Floats, strokes: int
) -> Floats:
    """(labels + proposals, 3): the similarity, start and mean speed of the best stretches that stop at `end`.

    There is a row for each label, and then one for each series of whole strokes. A row of zeros means none.
    """
    t, trace = rows[:, TIME], rows[:, TRACE:]
    similarities = np.empty(labels.max() + 1)
    best = np.zeros((len(similarities) + SEARCH.proposals, 3))
    shortest_s, longest_s = durations_s.min(), durations_s.max()
    ends_stroke = end == len(t) - 1 or not trace[end + 1, PEN_DOWN]

    # `walked` holds the path without its jitter. It is filled from its last row backward, as the start moves back.
    walked = np.ones((min(end + 2, SEARCH.max_points + 1), trace.shape[1]))
    first_row, last_kept, lifts = len(walked) - 1, end, 0
    for axis in range(1, trace.shape[1]):
        walked[first_row, axis] = trace[end, axis]
    max_distance = length = last_tried_length = 0.0
    for start in range(end - 1, max(end - SEARCH.max_points, -1), -1):
        duration_s = t[end] - t[start]
        max_distance = max(max_distance, distance(trace, start, end))
        if duration_s > longest_s:
            break
        lifts += not trace[start + 1, PEN_DOWN]
        for axis in range(1, trace.shape[1]):
            walked[first_row - 1, axis] = trace[start, axis]
        first, step = first_row - 1, distance(trace, start, last_kept)
        so_far = length + step
        if step > SEARCH.jitter_radius * max_distance:
            first_row, last_kept, length = first, start, so_far
        too_short = end - start < SEARCH.min_points - 1 or duration_s < shortest_s or not max_distance
        if too_short or not rows[start, IS_BREAKPOINT]:
            continue

        speed = so_far / max(duration_s, TINY)
        if ends_stroke and not trace[start, PEN_DOWN] and 0 < lifts <= min(strokes, SEARCH.proposals) and strokes > 1:
            # A template matches only the order of strokes that was taught. The classifier also knows other orders.
            best[-lifts, 0], best[-lifts, 1], best[-lifts, 2] = WHOLE_STROKES, start, speed
        elif so_far > (1 + SEARCH.start_spacing) * last_tried_length:
            rest_s, radius = max(SEARCH.rest_s, SEARCH.rest_share * duration_s), SEARCH.rest_radius * max_distance
            if _rests(t, trace, end, -rest_s, radius) or _rests(t, trace, start, rest_s, radius):
                continue
            last_tried_length = so_far
            descriptor = coarse_descriptor(resample_by_arc_length(walked[first:], DESCRIPTOR_SEGMENTS))
            highest = _match_labels(descriptor, duration_s, descriptors, labels, durations_s, similarities)
            if highest > SEARCH.min_similarity:
                cost = SEARCH.lead_in_cost * lead_in(t, trace, start, speed)
                for label in range(len(similarities)):
                    similarity = similarities[label] - cost
                    if similarity > max(best[label, 0] + SEARCH.earlier_start_margin, SEARCH.min_similarity):
                        best[label, 0], best[label, 1], best[label, 2] = similarity, start, speed
    return best


@kernel()
def _expired_points(t: Floats, examined: int, longest_s: float) -> int:
    """How many of the oldest points no later search can reach."""
    oldest_s = t[min(examined, len(t) - 1)] - longest_s - REJECTION.lead_in_s - SEARCH.rest_s
    in_reach = 0
    while t[in_reach] < oldest_s:
        in_reach += 1
    in_reach = max(in_reach, examined - SEARCH.max_points - SEARCH.max_lookahead_points)
    return max(in_reach - REJECTION.context_points - 1, 0)


@kernel("Tuple((optional(f8[:, ::1]), i8, i8))(f8[:, ::1], i8, b1, f8[:, ::1], i8[::1], f8[:, ::1], i8, f8)")
def _search(
    rows: Floats,
    examined: int,
    to_end: bool,
    descriptors: Floats,
    labels: Integers,
    durations_s: Floats,
    strokes: int,
    longest_s: float,
) -> tuple[Floats | None, int, int]:
    """The compiled part of `propose`. Each proposal is a row of `RESULT_COLUMNS`."""
    found, count = np.empty((SEARCH.proposals, RESULT_COLUMNS)), 0
    for end in range(examined, len(rows)):
        # The lookahead is as long as the lead-out feature needs.
        horizon = end
        while horizon < min(len(rows), end + SEARCH.max_lookahead_points):
            if rows[horizon, TIME] >= rows[end, TIME] + REJECTION.lead_out_s:
                break
            horizon += 1
        if horizon == len(rows) and not to_end:
            break
        seen, examined = rows[: horizon + 1], end + 1
        rows[end, IS_BREAKPOINT] = _is_breakpoint(seen, end)
        if not rows[end, IS_BREAKPOINT]:
            continue

        best = _best_starts(seen, end, descriptors, labels, durations_s, strokes)
        for _ in range(SEARCH.proposals + np.count_nonzero(best[-SEARCH.proposals :, 0])):
            choice = best[:, 0].argmax()
            similarity, start, speed = best[choice, 0], int(best[choice, 1]), best[choice, 2]
            if not similarity:
                break
            for other in range(len(best)):  # Several labels may have chosen this start, which is proposed once.
                if best[other, 1] == start:
                    best[other, 0] = 0.0
            if count == len(found):
                found = np.concatenate((found, found))
            if measure_rejection_features(seen[:, TIME], seen[:, TRACE:], start, end, speed, found[count, 3:]):
                found[count, 0], found[count, 1], found[count, 2] = start, end, similarity
                count += 1
    return found[:count] if count else None, examined, _expired_points(rows[:, TIME], examined, longest_s)


def propose(rows: Floats, examined: int, templates: Templates, to_end: bool) -> tuple[Proposals | None, int, int]:
    """Searches the rows from `examined` on, and marks their breakpoints in place.

    The newest points wait for their lookahead, unless `to_end` is set. Returns the proposals, how many rows have now
    been examined, and how many of the oldest are no longer needed.
    """
    found, examined, expired = _search(rows, examined, to_end, *templates)
    if found is None:
        return None, examined, expired
    spans = found[:, :2].astype(np.int64)
    starts, ends = rows[:, TIME].take(spans).T
    volleys = extract_span_volleys(rows[:, TRACE:], spans, found[:, 3:])
    return Proposals(starts, ends, found[:, 2], volleys), examined, expired
