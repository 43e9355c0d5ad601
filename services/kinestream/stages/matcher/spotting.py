"""Finds actions in an uncut stream.

Every few frames, windows of several lengths that end there are scored. Of those that are accepted, the best
set that does not overlap wins; and where one label's windows follow each other, they are one action.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from kinestream.matches import Match
from kinestream.stages.matcher.films import LEAST_ENERGY, LONGEST_SPAN_S, REST_SHARE, Film, Span
from kinestream.stages.matcher.model import ACCEPTED, Model
from kinestream.stages.matcher.watching import Moment

HOP_S = 0.3
LENGTHS_S = LONGEST_SPAN_S / 1.4 ** np.arange(8)
ONSET_S = 0.25  # a window also starts wherever movement follows a rest this long
CONTEXT = 8  # frames before a window that its sights depend on

BRIEF_S, BRIEF_SCORE = 1.0, 0.6  # a window so short needs more: any movement holds many, and each is a poor sample
FREE_SCORE = 0.45  # a window is worth its score above this, times its seconds
LAG_S = 1.5  # how much longer a decision waits while the movement goes on
BRIDGE_S = 2.5  # of unrecognized movement, between two windows of one action
LONGEST_EVENT_S = 30.0  # an action that goes on is published in pieces


@dataclass(frozen=True, slots=True)
class Sighting:
    """An accepted window, or several in a row."""

    start: float
    end: float
    matches: list[Match]  # the best and the runner-up
    nearest_example: str
    worth: float
    peak: float  # its highest energy
    joins_from: float  # it continues an action of its label that ended at this time or later

    def continues(self, earlier: "Sighting") -> bool:
        same = self.matches[0].label == earlier.matches[0].label
        return same and earlier.end >= self.joins_from and self.end - earlier.start <= LONGEST_EVENT_S


@dataclass(slots=True)
class Spotter:
    searched_until: float | None = None
    decided_until: float | None = None
    candidates: list[Sighting] = field(default_factory=list)  # by their ends
    latest: Sighting | None = None  # the last action that was decided, which the next window may continue
    published: bool = False  # whether it has been; what continues it after that is no news

    def advance(self, moments: list[Moment], model: Model | None, closing: bool = False) -> list[Sighting]:
        """Takes in the moments added since the last call, and drops from the list those no longer needed.

        Returns the actions that are over; if `closing`, all of them.
        """
        if not moments or not (closing or self.searched_until is None or moments[-1].t - self.searched_until >= HOP_S):
            return []
        now = moments[-1].t
        fresh = [m for m in moments if self.searched_until is None or m.t > self.searched_until]
        if model and any(m.energy > LEAST_ENERGY for m in fresh):
            self._search(Film.of(moments), self._first_open(moments), len(moments) - len(fresh), model)
        self.searched_until = now
        over = list(self._decide(moments, inf if closing else now, model.pause_s if model else 0.0))
        del moments[: max(self._first_open(moments) - CONTEXT, 0)]
        return over

    def _first_open(self, moments: list[Moment]) -> int:
        """The first moment at which a window may yet start."""
        since = max(moments[-1].t - LONGEST_SPAN_S, -inf if self.decided_until is None else self.decided_until)
        return next((i for i, m in enumerate(moments) if m.t > since and m.energy > LEAST_ENERGY), len(moments))

    def _search(self, film: Film, first_open: int, first_fresh: int, model: Model) -> None:
        if not (spans := self._windows(film, first_open, first_fresh, model)):
            return
        vectors = model.vectors(film, spans)
        for span, vector, scores in zip(spans, vectors, model.scores(vectors), strict=True):
            action, seconds = model.actions[int(scores.argmax())], film.seconds(span)
            fits = action.shortest_s <= seconds <= action.longest_s
            needed = BRIEF_SCORE if seconds < BRIEF_S else ACCEPTED
            if scores.max() < needed or not fits or film.seconds(film.longest_rest(span)) > action.pause_s:
                continue
            start, peak = float(film.t[span.first]), float(film.energy[span.frames].max())
            sighting = Sighting(
                start=start,
                end=float(film.t[span.last]),
                matches=model.matches(scores)[:2],
                nearest_example=action.nearest_example(vector),
                worth=(float(scores.max()) - FREE_SCORE) * seconds,
                peak=peak,
                joins_from=max(start - BRIDGE_S, _moving_since(film, span, peak, action.pause_s) - action.pause_s),
            )
            self.candidates.append(sighting)

    def _windows(self, film: Film, first_open: int, first_fresh: int, model: Model) -> list[Span]:
        """Those that end among the fresh frames and that some action could fill, by their ends."""
        last = len(film.t) - 1
        if first_open > last:
            return []
        moving = film.moving(Span(first_open, last))
        onsets = moving[1:][np.diff(film.t[moving]) >= ONSET_S]
        sequels = [sighting.end for sighting in _best_set(self.candidates)]
        starts = [
            *film.t.searchsorted([*(film.t[last] - LENGTHS_S), *sequels], side="right").tolist(),
            *onsets.tolist(),
        ]
        spans = {film.trimmed(Span(max(start, first_open), last)) for start in starts}
        shortest_s, longest_s = min(a.shortest_s for a in model.actions), max(a.longest_s for a in model.actions)
        usable = [
            span
            for span in spans
            if span
            and span.last >= first_fresh
            and shortest_s <= film.seconds(span) <= longest_s
            and film.seconds(film.longest_rest(span)) <= model.pause_s
        ]
        return sorted(usable, key=lambda span: (span.last, span.first))

    def _decide(self, moments: list[Moment], now: float, pause_s: float) -> Iterator[Sighting]:
        for sighting in _best_set(self.candidates):
            if self.latest and not sighting.continues(self.latest):
                yield from self._publish()
            moved = any(m.t > sighting.end and m.energy > 2 * REST_SHARE * sighting.peak for m in moments)
            if now - sighting.end < pause_s + LAG_S * moved:
                return
            if self.latest and sighting.continues(self.latest):
                self.latest = _joined(self.latest, sighting)
            else:
                self.latest, self.published = sighting, False
            self.decided_until = sighting.end
            self.candidates = [other for other in self.candidates if other.start > sighting.end]
        yield from self._publish()

    def _publish(self) -> Iterator[Sighting]:
        if self.latest and not self.published:
            self.published = True
            yield self.latest


def _moving_since(film: Film, span: Span, peak: float, pause_s: float) -> float:
    """When the movement began that runs, with no longer pause than this, into a span."""
    before = slice(1, span.first)  # the film's first frame has none before it, and so no energy to rely on
    times = np.append(film.t[before][film.energy[before] > REST_SHARE * peak], film.t[span.first])
    return float(times[np.diff(times, prepend=-inf) > pause_s][-1])


def _best_set(candidates: list[Sighting]) -> list[Sighting]:
    """Those, in order, that do not overlap and are worth the most together."""
    ends = [candidate.end for candidate in candidates]
    best: list[tuple[float, list[Sighting]]] = [(0.0, [])]  # among the first 0, 1, 2... candidates
    for candidate in candidates:
        worth, earlier = best[bisect_left(ends, candidate.start)]
        best.append(max(best[-1], (worth + candidate.worth, [*earlier, candidate]), key=lambda choice: choice[0]))
    return best[-1][1]


def _joined(earlier: Sighting, later: Sighting) -> Sighting:
    """One action, with the reasons of its better window."""
    better = later if later.matches[0].score > earlier.matches[0].score else earlier
    return replace(better, start=earlier.start, end=later.end)
