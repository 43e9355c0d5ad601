"""What a recognizer found: a label's match to one recording, and a detection that is waiting to be published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

GESTURE_THRESHOLD = 0.7  # The score that a gesture must exceed, unless its label has its own threshold.


class Match(NamedTuple):
    """How well a recording fits a label, from 0 to 1, and whether that is enough to fire."""

    label: str
    score: float
    accepted: bool


@dataclass(frozen=True, slots=True)
class TemporalDetection:
    """A stretch of a stream that passed its label's threshold. Snapshots hold it, so a new field needs a migration."""

    label: str
    score: float
    start: float  # In seconds on the stream's clock, as is the end.
    end: float
    runner_up: str | None
    runner_up_score: float | None
    nearest_example: str | None
    library: str | None  # The version that scored it. If None, its event names the version that publishes it.

    @classmethod
    def of(
        cls, matches: Sequence[Match], start: float, end: float, nearest_example: str | None, library: str | None = None
    ) -> Self:
        """The detection of the first of `matches`, which are ranked best first."""
        best, *others = matches
        runner_up, runner_up_score = others[0][:2] if others else (None, None)
        return cls(best.label, best.score, start, end, runner_up, runner_up_score, nearest_example, library)
