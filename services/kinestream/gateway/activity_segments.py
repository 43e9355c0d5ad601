"""Cuts a run into the bursts of movement that somebody may have meant something by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import Run
from kinestream_schemas.recognitions import Recognition

REST_S = 0.6  # between two bursts
SHORTEST_S, LONGEST_S = 0.15, 10.0  # a run that ended within the longer is one burst: its sender has cut it
MARGIN_S = 0.1
MOST_AROUND = 3.0  # a burst so many times as long as its event is other movement, which the event was amid


class Burst(NamedTuple):
    start: float
    end: float
    event: Recognition | None = None


def bursts_of(run: Run, events: Sequence[Recognition], is_over: bool) -> list[Burst]:
    """One for each event, and one for each burst that gave none. One that is still going on is left out."""
    spans = [(run.t[0], run.t[-1])] if run.ended and run.seconds <= LONGEST_S else _moving_spans(run)
    bursts = []
    for event in events:
        own = [span for span in spans if _overlap(span, event)]
        start, end = min([event.start, *(s for s, _ in own)]), max([event.end, *(e for _, e in own)])
        alone = sum(_overlap((start, end), other) for other in events) <= 1
        whole = alone and end - start <= MOST_AROUND * (event.end - event.start)
        bursts.append(Burst(float(start), float(end), event) if whole else Burst(event.start, event.end, event))
    for start, end in spans:
        finished = is_over or end < run.t[-1] - REST_S
        if finished and end - start >= SHORTEST_S and not any(_overlap((start, end), event) for event in events):
            bursts.append(Burst(float(max(start, end - LONGEST_S)), float(end)))
    return sorted(bursts, key=lambda burst: burst.end)


def _overlap(span: tuple[float, float], event: Recognition) -> bool:
    return bool(span[0] < event.end and event.start < span[1])


def _moving_spans(run: Run) -> list[tuple[float, float]]:
    t = run.t[BY_TOPIC[run.place[0]].is_moving(run.recording)]
    groups = np.split(t, np.flatnonzero(np.diff(t) > REST_S) + 1)
    return [(group[0] - MARGIN_S, group[-1] + MARGIN_S) for group in groups if len(group) > 1]
