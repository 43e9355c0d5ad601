"""What the matcher learned: how well a span of a film fits each action."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinestream.arrays import Float32Array, Floats
from kinestream.matches import Match
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.films import Film, Span

ACCEPTED = 0.5  # the score of a span that is just at the rejection threshold
LEAST_LIKENESS = 0.25  # to the action's template; with less, its score falls in proportion


@dataclass(frozen=True)
class Action:
    label: str
    examples: list[str]  # an id for each of the vectors
    vectors: Float32Array
    shortest_s: float  # how long one performance may take
    longest_s: float
    pause_s: float  # and how long it may stand still on the way

    def nearest_example(self, vector: Float32Array) -> str:
        return self.examples[int((self.vectors @ vector).argmax())]


@dataclass(frozen=True, eq=False)
class Model:
    codebook: Codebook
    actions: list[Action]
    naming: Float32Array  # (size, actions): which action a vector fits best
    weights: Float32Array  # and how well, against all that is no action
    templates: Float32Array  # (size, actions): each one's mean vector, of length 1
    threshold: float  # on that fit

    @cached_property
    def pause_s(self) -> float:
        return max(action.pause_s for action in self.actions)

    def vectors(self, film: Film, spans: Sequence[Span]) -> Float32Array:
        """(spans, size), for spans that overlap. A frame keeps its code for the next spans that cover it."""

        def code(i: int) -> Float32Array:
            sight = film.sights[i]
            if sight.coded is None or sight.coded[0] is not self.codebook:
                sight.coded = self.codebook, self.codebook.frame_code(film.t, film.patches, i)
            return sight.coded[1]

        plotted = [self.codebook.plotted(descriptors) for descriptors in film.descriptors(spans)]
        return self.codebook.vectors(film.t, spans, plotted, code)

    def scores(self, vectors: Float32Array) -> Floats:
        """(vectors, actions), in thousandths. Twice the threshold scores 1, and a close fit may pass that."""
        fits = (vectors @ self.weights) * np.clip(vectors @ self.templates / LEAST_LIKENESS, 0, 1)
        ranks = vectors @ self.naming
        best = ranks.argmax(axis=1, keepdims=True)
        fits = ranks + np.take_along_axis(fits - ranks, best, axis=1)  # the others keep their distance from the best
        return (np.asarray(fits, np.float64) * (ACCEPTED / self.threshold)).round(3)

    def matches(self, scores: Floats) -> list[Match]:
        """One span's actions, best first. Only the best can be accepted."""
        order = np.argsort(-scores, kind="stable").tolist()
        shown = np.clip(scores, 0, 1).round(3).tolist()
        return [Match(self.actions[i].label, shown[i], i == order[0] and shown[i] >= ACCEPTED) for i in order]

    def classify(self, film: Film) -> list[Match]:
        """A cut clip, whose pieces count by their length. Empty if nothing moves."""
        if not (spans := film.spans()):
            return []
        scores = [self.scores(self.vectors(film, [span]))[0] for span in spans]
        return self.matches(np.average(scores, axis=0, weights=[film.seconds(span) for span in spans]))
