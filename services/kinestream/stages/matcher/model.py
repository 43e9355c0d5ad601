"""The fitted model, which scores how well a span of frames fits each taught action. `training.py` fits it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinestream.arrays import Float32Array, Floats
from kinestream.decision.decider import POLICIES
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.feature_sequence import FeatureSequence, Span
from kinestream.stages.matcher.ridge_head import RidgeHead

MIN_TEMPLATE_SIMILARITY = 0.25  # If a span is less like an action's template than this, its score falls in proportion.


@dataclass(frozen=True)
class ActionClass:
    """One label, with what its examples say about its timing."""

    label: str
    examples: list[str]  # The id of the example behind each of the vectors.
    vectors: Float32Array  # (movements, size): a vector for each whole movement that was taught.
    min_duration_s: float  # A live window that is shorter than this is not this action.
    max_duration_s: float  # Nor is one that is longer than this.
    max_pause_s: float  # Nor is one in which the actor rests for longer than this.

    def nearest_example(self, vector: Float32Array) -> str:
        return self.examples[int((self.vectors @ vector).argmax())]


@dataclass(frozen=True, eq=False)
class ActionModel:
    codebook: Codebook
    actions: list[ActionClass]  # In the order of the head's columns.
    head: RidgeHead

    @cached_property
    def labels(self) -> list[str]:
        return [action.label for action in self.actions]

    @cached_property
    def max_pause_s(self) -> float:
        return max(action.max_pause_s for action in self.actions)

    def vectors(self, sequence: FeatureSequence, spans: Sequence[Span]) -> Float32Array:
        """(spans, size), for spans that overlap. Each frame caches its code for the later spans that cover it."""

        def frame_code(i: int) -> Float32Array:
            frame = sequence.features[i]
            if frame.cached_code is None or frame.cached_code[0] is not self.codebook:
                frame.cached_code = self.codebook, self.codebook.frame_code(sequence.t, sequence.grids, i)
            return frame.cached_code[1]

        return self.codebook.vectors(sequence.t, spans, sequence.recurrence_descriptors(spans), frame_code)

    def scores(self, vectors: Float32Array) -> Floats:
        """(vectors, actions), rounded to thousandths. A close fit can score more than 1.

        The closed-set weights choose the best action, and the open-set weights give its score. The other actions lie
        as far below that score as the closed-set weights put them. Scores are scaled so that the head's rejection
        threshold falls on the threshold for actions.
        """
        head = self.head
        similarity = np.clip(vectors @ head.templates / MIN_TEMPLATE_SIMILARITY, 0, 1)
        open_set = (vectors @ head.open_set_weights) * similarity
        closed_set = vectors @ head.closed_set_weights
        best = closed_set.argmax(axis=1, keepdims=True)
        combined = closed_set + np.take_along_axis(open_set - closed_set, best, axis=1)
        return (np.asarray(combined, np.float64) * (POLICIES["action"].threshold / head.threshold)).round(3)

    def clip_scores(self, sequence: FeatureSequence) -> Floats | None:
        """(actions,): the scores of a cut clip's spans, averaged by their durations. It is None if nothing moves."""
        if not (spans := sequence.segment()):
            return None
        scores = [self.scores(self.vectors(sequence, [span]))[0] for span in spans]
        return np.asarray(np.average(scores, axis=0, weights=[sequence.seconds(span) for span in spans]), np.float64)
