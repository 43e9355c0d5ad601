"""What a recognizer found, from the time that it is accepted until it is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from kinestream.matches import Match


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
