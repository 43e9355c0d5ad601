"""Thresholds, suppression and cool-downs, on detections that are small enough to check by eye."""

from math import inf

import numpy as np
import pytest

from kinestream import LabelSettings, Match
from kinestream.decision.decider import Decider
from kinestream.decision.detection import TemporalDetection
from kinestream.decision.nms import LabelRelations, PendingDetection, TemporalNMS
from kinestream.decision.scheduling import IntervalScheduler, WeightedDetection
from kinestream_schemas.library import LabelRule

RULES = [LabelRule(label="a", settings=LabelSettings(threshold=0.9, cool_down=5))]


def detection(label, start, end, score=0.9, library=None):
    return TemporalDetection.of([Match(label, score, True)], start, end, None, library)


def spans(detections):
    return [(each.label, each.start, each.end) for each in detections]


@pytest.mark.parametrize(
    ("kind", "scores", "accepted"),
    [
        ("gesture", [0.91, 0.2], ["a"]),
        ("gesture", [0.85, 0.8], []),  # The runner-up passes its own threshold, and must not win.
        ("gesture", [0.2, 0.7001], ["b"]),
        ("gesture", [0.2, 0.7], []),
        ("action", [0.4996, 0.2], ["a"]),  # A label's settings are for gestures only.
        ("action", [0.499, 0.2], []),
    ],
)
def test_thresholds(kind, scores, accepted):
    matches = Decider(kind, RULES).matches(["a", "b"], np.array(scores))
    assert [match.label for match in matches if match.accepted] == accepted


@pytest.mark.parametrize(("kind", "ends"), [("gesture", [1, 2, 4, 6]), ("action", [1, 2, 3, 4, 6])])
def test_a_cool_down_counts_from_its_label_s_last_event(kind, ends):
    found = [detection(label, end - 1, end) for label, end in (("a", 1), ("b", 2), ("a", 3), ("b", 4), ("a", 6))]
    assert [event.end for event in Decider(kind, RULES, "v").publish(found, "s", 0, None, {})] == ends


def test_an_event_names_the_library_that_scored_it_or_else_the_one_that_publishes_it():
    found = [detection("b", 0, 1, library="old"), detection("b", 1, 2)]
    events = Decider("gesture", RULES, "new").publish(found, "s", 0, 12.5, {})
    assert [(event.library, event.received) for event in events] == [("old", 12.5), ("new", 12.5)]


@pytest.mark.parametrize(
    ("offered", "kept"),
    [
        ([("a", 0, 1, 0.8), ("b", 0.1, 1.05, 0.9)], [("b", 0.1, 1.05)]),
        ([("a", 0, 1, 0.9), ("b", 0.1, 1.05, 0.8)], [("a", 0, 1)]),
        ([("a", 0, 1, 0.9), ("b", 0.9, 2, 0.8)], [("a", 0, 1), ("b", 0.9, 2)]),
        ([("down", 0, 1, 1.0), ("L", 0, 2, 0.75)], [("L", 0, 2)]),
        ([("down", 0, 1, 0.9), ("up", 1.2, 2, 1.0)], [("down", 0, 1)]),
        ([("down", 0, 1, 0.9), ("up", 2, 3, 1.0)], [("down", 0, 1), ("up", 2, 3)]),
    ],
)
def test_non_maximum_suppression(offered, kept):
    relations = {"L": LabelRelations(parts={"down"}), "down": LabelRelations(returns={"up"}, remainder=1)}
    nms, released = TemporalNMS(), []
    for label, start, end, score in offered:
        released += nms.release(end)
        own = relations.get(label, LabelRelations())
        nms.offer(PendingDetection.of(detection(label, start, end, score), score, own))
    assert spans(released + nms.release(inf)) == kept


@pytest.mark.parametrize(
    ("offered", "kept"),
    [
        ([("a", 0, 1, 2), ("c", 0, 2.5, 3), ("b", 2, 3, 2)], [("a", 0, 1), ("b", 2, 3)]),
        ([("a", 0, 1, 1), ("c", 0, 2.5, 3), ("b", 2, 3, 1)], [("c", 0, 2.5)]),
        ([("a", 0, 1, 1), ("a", 1.5, 3, 1)], [("a", 0, 3)]),
        ([("a", 0, 1, 1), ("a", 4, 5, 1)], [("a", 0, 1), ("a", 4, 5)]),
        ([("a", 0, 20, 1), ("a", 20.5, 40, 1)], [("a", 0, 20), ("a", 20.5, 40)]),
    ],
)
def test_interval_scheduling(offered, kept):
    scheduler = IntervalScheduler()
    for label, start, end, weight in offered:
        scheduler.offer(WeightedDetection(detection(label, start, end), weight, joins_from=start - 1, peak=0))
    assert scheduler.release(lambda _: False) == []
    assert spans(scheduler.release(lambda _: True)) == kept
    assert scheduler.release(lambda _: True) == []
