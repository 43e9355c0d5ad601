"""Activity segmentation: cuts a run at its pauses, into stretches of movement that may each have been a gesture.

The console lists these as attempts. Recognition does not use them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import Run
from kinestream_schemas.recognitions import Recognition

MIN_REST_S = 0.6  # A pause longer than this separates two segments.
MIN_SEGMENT_S = 0.15  # Shorter movement is taken for noise.
MAX_SEGMENT_S = 10.0  # A run that ended within this time is one segment, because its sender has already cut it.
MARGIN_S = 0.1  # This is added at each end, where the movement is too slow to detect.
# A segment more than this many times as long as its event holds other movement too, so the event's own times are used.
MAX_SEGMENT_TO_EVENT_RATIO = 3.0


class ActivitySegment(NamedTuple):
    start: float
    end: float
    event: Recognition | None = None


def activity_segments(run: Run, events: Sequence[Recognition], is_over: bool) -> list[ActivitySegment]:
    """A segment for each event, and one for each stretch of movement that fired nothing, in order of their ends.

    Movement that is still going on is left out, unless the run `is_over`.
    """
    spans = [(run.t[0], run.t[-1])] if run.ended and run.seconds <= MAX_SEGMENT_S else _moving_spans(run)
    segments = []
    for event in events:
        overlapping = [span for span in spans if _overlap(span, event)]
        start, end = min([event.start, *(s for s, _ in overlapping)]), max([event.end, *(e for _, e in overlapping)])
        is_only_event = sum(_overlap((start, end), other) for other in events) <= 1
        takes_whole_span = is_only_event and end - start <= MAX_SEGMENT_TO_EVENT_RATIO * (event.end - event.start)
        segments.append(
            ActivitySegment(float(start), float(end), event)
            if takes_whole_span
            else ActivitySegment(event.start, event.end, event)
        )
    for start, end in spans:
        finished = is_over or end < run.t[-1] - MIN_REST_S
        if finished and end - start >= MIN_SEGMENT_S and not any(_overlap((start, end), event) for event in events):
            segments.append(ActivitySegment(float(max(start, end - MAX_SEGMENT_S)), float(end)))
    return sorted(segments, key=lambda segment: segment.end)


def _overlap(span: tuple[float, float], event: Recognition) -> bool:
    return bool(span[0] < event.end and event.start < span[1])


def _moving_spans(run: Run) -> list[tuple[float, float]]:
    t = run.t[BY_TOPIC[run.topic_partition[0]].is_moving(run.recording)]
    groups = np.split(t, np.flatnonzero(np.diff(t) > MIN_REST_S) + 1)
    return [(group[0] - MARGIN_S, group[-1] + MARGIN_S) for group in groups if len(group) > 1]
