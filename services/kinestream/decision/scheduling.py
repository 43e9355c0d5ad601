"""Suppression by weighted interval scheduling: keeps the set of detections that weighs most and has no overlap.

This suits a recognizer that scores sliding windows over movements of no fixed length, such as walking. Chosen windows
of one label that follow each other are merged into one detection.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from kinestream.decision.detection import TemporalDetection

MAX_MERGED_S = 30.0  # A movement that goes on for longer is published in pieces.


@dataclass(frozen=True, slots=True)
class WeightedDetection:
    detection: TemporalDetection
    weight: float  # What choosing it adds to the sum that is maximized.
    joins_from: float  # It continues a detection of its label that ended at this time or later.
    peak: float  # The most activity within it, in the recognizer's own unit. Only the recognizer's `is_due` reads it.

    def continues(self, earlier: TemporalDetection) -> bool:
        same_label = self.detection.label == earlier.label
        return same_label and earlier.end >= self.joins_from and self.detection.end - earlier.start <= MAX_MERGED_S


@dataclass(slots=True)
class IntervalScheduler:
    """The suppression state of one run of one stream. Detections must be offered in the order of their ends."""

    pending: list[WeightedDetection] = field(default_factory=list)
    decided_until: float | None = None  # A detection that is offered must start after this time.
    last: TemporalDetection | None = None  # The last one chosen, which the next may continue.
    released: bool = False  # Whether `last` has been released. What continues it after that gives no new event.

    def offer(self, new: WeightedDetection) -> None:
        self.pending.append(new)

    def best_set(self) -> list[WeightedDetection]:
        """The pending detections, in order, that do not overlap and weigh the most together."""
        ends = [held.detection.end for held in self.pending]
        # Dynamic programming: best[n] is the best set among the first n detections, with its weight.
        best: list[tuple[float, list[WeightedDetection]]] = [(0.0, [])]
        for held in self.pending:
            weight, earlier = best[bisect_left(ends, held.detection.start)]
            best.append(max(best[-1], (weight + held.weight, [*earlier, held]), key=lambda choice: choice[0]))
        return best[-1][1]

    def release(self, is_due: Callable[[WeightedDetection], bool]) -> list[TemporalDetection]:
        """The detections that are final. `is_due` says whether one has waited long enough for a better one."""
        released: list[TemporalDetection] = []
        for chosen in self.best_set():
            continued = self.last if self.last and chosen.continues(self.last) else None
            if not continued:
                released += self._release_last()
            if not is_due(chosen):
                return released
            if continued:
                self.last = _merged(continued, chosen.detection)
            else:
                self.last, self.released = chosen.detection, False
            self.decided_until = chosen.detection.end
            self.pending = [held for held in self.pending if held.detection.start > self.decided_until]
        return [*released, *self._release_last()]

    def _release_last(self) -> Iterator[TemporalDetection]:
        if self.last and not self.released:
            self.released = True
            yield self.last


def _merged(earlier: TemporalDetection, later: TemporalDetection) -> TemporalDetection:
    """One detection that spans both, with the score and the explanation of the better."""
    better = later if later.score > earlier.score else earlier
    return replace(better, start=earlier.start, end=later.end)
