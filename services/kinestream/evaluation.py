"""Scores what was recognized against what is true."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from kinestream.arrays import Floats
from kinestream.files.marks import Mark
from kinestream_schemas.names import BACKGROUND
from kinestream_schemas.recognitions import Recognition

ACTIVE_GAP_S = 2.0  # longer silences are no chance for a false event


@dataclass
class Confusions:
    """Cut recordings, counted by their true label and the accepted one. A rejection is the label `none`."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def accuracy(self) -> float:
        return sum(count for (true, heard), count in self.counts.items() if true == heard) / self.counts.total()


@dataclass
class Spotting:
    """Uncut recordings."""

    found: list[tuple[Mark, Recognition]] = field(default_factory=list)
    missed: list[Mark] = field(default_factory=list)
    false: list[Recognition] = field(default_factory=list)
    active_s: float = 0.0

    def add(self, events: Iterable[Recognition], marks: list[Mark], t: Floats, botched: Iterable[Mark] = ()) -> None:
        """One recording, with its times in seconds. An event for a botched attempt counts neither way."""
        due, botched, steps = list(marks), list(botched), np.diff(t)
        for event in events:
            if mark := next((mark for mark in due if _finds(event, mark)), None):
                due.remove(mark)
                self.found.append((mark, event))
            elif not any(_finds(event, mark) for mark in botched):
                self.false.append(event)
        self.missed += due
        self.active_s += float(steps[(steps > 0) & (steps < ACTIVE_GAP_S)].sum())

    @property
    def f1(self) -> float | None:
        right = 2 * len(self.found)
        return right / (right + len(self.missed) + len(self.false)) if self.found or self.missed else None

    @property
    def false_an_hour(self) -> float | None:
        return 3600 * len(self.false) / self.active_s if self.active_s else None

    def confusions(self) -> Confusions:
        pairs = [(mark.label, mark.label) for mark, _ in self.found] + [(m.label, BACKGROUND) for m in self.missed]
        return Confusions(Counter(pairs + [(BACKGROUND, event.label) for event in self.false]))


def _finds(event: Recognition, mark: Mark) -> bool:
    """It overlaps, and is not so long that it would by chance."""
    brief = event.end - event.start <= 1 + 4 * (mark.end - mark.start)
    return event.label == mark.label and brief and max(event.start, mark.start) <= min(event.end, mark.end)
