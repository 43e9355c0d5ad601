"""Applies thresholds and cool-downs, and builds the events that a recognizer publishes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from kinestream.arrays import Floats
from kinestream.decision.detection import GESTURE_THRESHOLD, Match, TemporalDetection
from kinestream_schemas.library import LabelRule
from kinestream_schemas.recognitions import Kind, Recognition, recognition_id


@dataclass(frozen=True)
class Policy:
    """How one kind of recognition is decided."""

    threshold: float  # For a label that has none of its own.
    uses_label_settings: bool  # Whether a label's own threshold and cool-down apply.
    compares_rounded: bool  # If so the rounded score must reach the threshold. If not the exact score must exceed it.


POLICIES: dict[Kind, Policy] = {
    "gesture": Policy(threshold=GESTURE_THRESHOLD, uses_label_settings=True, compares_rounded=False),
    "action": Policy(threshold=0.5, uses_label_settings=False, compares_rounded=True),
}


class Decider:
    """The decisions of one library for one kind of recognition. It has no state, and is cheap to build."""

    def __init__(self, kind: Kind, rules: Iterable[LabelRule] = (), library_version: str = "") -> None:
        self._kind, self._policy, self._library_version = kind, POLICIES[kind], library_version
        settings = {rule.label: rule.settings for rule in rules} if self._policy.uses_label_settings else {}
        self.custom_thresholds = {label: own.threshold for label, own in settings.items() if own.threshold}
        self._cool_downs_s = {label: own.cool_down for label, own in settings.items() if own.cool_down}

    def threshold(self, label: str) -> float:
        return self.custom_thresholds.get(label, self._policy.threshold)

    def accepts(self, label: str, score: float) -> bool:
        """Whether a label that ranks first with this score may fire."""
        if self._policy.compares_rounded:
            return _thousandths(score) >= self.threshold(label)
        return score > self.threshold(label)

    def matches(self, labels: Sequence[str], scores: Floats, limit: int | None = None) -> list[Match]:
        """Ranks labels by their scores, and clips those to the range from 0 to 1.

        Only the best label can be accepted, so that a low threshold never lets a runner-up win.

        >>> import numpy as np
        >>> Decider("gesture").matches(["left", "right"], np.array([0.75, 1.2]))
        [Match(label='right', score=1.0, accepted=True), Match(label='left', score=0.75, accepted=False)]
        """
        order, exact = (-scores).argsort(kind="stable")[:limit].tolist(), scores.tolist()
        winner = order[0] if self.accepts(labels[order[0]], exact[order[0]]) else None
        return [Match(labels[i], _thousandths(min(max(exact[i], 0.0), 1.0)), i == winner) for i in order]

    def publish(
        self,
        detections: Iterable[TemporalDetection],
        stream: str,
        run: int,
        received: float | None,
        last_fired: dict[str, float],
    ) -> list[Recognition]:
        """The events for detections that survived suppression, except those whose label is cooling down.

        `last_fired` is a part of the stream's state, and is updated in place. For each label that has a cool-down, it
        holds the end of the last event.
        """
        return [
            Recognition(
                id=recognition_id(stream, run, self._kind, detection.start, detection.end),
                stream=stream,
                kind=self._kind,
                label=detection.label,
                score=detection.score,
                start=detection.start,
                end=detection.end,
                runner_up=detection.runner_up,
                runner_up_score=detection.runner_up_score,
                nearest_example=detection.nearest_example,
                library=detection.library or self._library_version,
                received=received,
            )
            for detection in self._after_cool_down(detections, last_fired)
        ]

    def _after_cool_down(
        self, detections: Iterable[TemporalDetection], last_fired: dict[str, float]
    ) -> Iterator[TemporalDetection]:
        for detection in detections:
            if cool_down_s := self._cool_downs_s.get(detection.label):
                if detection.end - last_fired.get(detection.label, -inf) < cool_down_s:
                    continue
                last_fired[detection.label] = detection.end
            yield detection


def _thousandths(score: float) -> float:
    return round(1000 * score) / 1000
