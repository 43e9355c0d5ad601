"""The spiking network that scores a volley for each label. `decision` then compares the scores with thresholds.

A label's score is the potential of its neuron, which sums four terms:

1. The *open-set head* is a linear classifier that has also learned what is no gesture. Rejection features inhibit it.
2. The label's nearest *exemplar*, which is one of its examples, adds more the more similar it is.
3. The *closed-set head* has learned only to tell the labels apart. A label that it does not rank first is inhibited.
4. A *background exemplar* is a stretch of `none` that came near to firing. It inhibits the labels whose own exemplars
   are less similar to the volley than it is.

A neuron fires only above its threshold, and earlier for a higher potential (see `spiking.neurons`). The first to fire
is thus found by comparing potentials, with no need to compute spike times.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.stages.classifier.layers import DenseLayer, Exemplars

NO_EXEMPLARS = np.empty((0, 0))


class ScoringTuning(NamedTuple):
    exemplar_gain: float = 0.5  # The score for each unit by which the nearest exemplar exceeds the usual similarity.
    usual_similarity_2d: float = 0.835  # An exemplar excites its label above this similarity, and inhibits it below.
    usual_similarity_3d: float = 0.72  # In 3-D, two attempts at a gesture agree less.
    closed_set_gain: float = 1.5  # The inhibition for each unit by which another label leads in the closed-set head.
    background_gain: float = 7.0  # The inhibition for each unit by which the background is nearer than the exemplars.
    # Background that is less similar than this inhibits nothing. Strokes in another order are unlike every exemplar,
    # and would otherwise lose to background that they do not resemble either.
    min_background_similarity: float = 0.74


SCORING = ScoringTuning()


class Scores(NamedTuple):
    potentials: Floats  # (volleys, labels): the scores, not yet clipped to the range from 0 to 1.
    similarities: Floats  # (volleys, exemplars), from −1 to 1.


@dataclass(frozen=True)
class Network:
    axes: int
    labels: list[str]
    examples: list[str]  # The example's id for each exemplar, grouped by label.
    first_examples: Integers  # (labels + 1,): where each label's exemplars start.
    first_clusters: Integers  # (labels + 1,): where its neurons start in a head, one for each variant cluster.
    open_set_head: DenseLayer
    closed_set_head: DenseLayer
    exemplars: Exemplars
    background_exemplars: Exemplars | None = None

    def score(self, volleys: Packed) -> Scores:
        """Scores volleys of shape (volleys, bytes)."""
        similarities = self.exemplars.similarities(volleys)
        potentials = _combine(
            self.open_set_head.potentials(volleys),
            self.closed_set_head.potentials(volleys),
            similarities,
            self.background_exemplars.similarities(volleys) if self.background_exemplars else NO_EXEMPLARS,
            self.first_clusters,
            self.first_examples,
            SCORING.usual_similarity_2d if self.axes == 2 else SCORING.usual_similarity_3d,
        )
        return Scores(potentials, similarities)

    def nearest_example(self, similarities: Floats, label: str) -> str:
        """The id of the label's most similar example, given one volley's similarities."""
        number = self.labels.index(label)
        first, stop = int(self.first_examples[number]), int(self.first_examples[number + 1])
        return self.examples[first + int(similarities[first:stop].argmax())]


@kernel()
def _strongest(potentials: Floats, first: int, stop: int) -> float:
    strongest = -inf
    for neuron in range(first, stop):
        strongest = max(strongest, potentials[neuron])
    return strongest


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], i8[::1], f8)")
def _combine(
    open_set: Floats,
    closed_set: Floats,
    similarities: Floats,
    background: Floats,
    first_clusters: Integers,
    first_examples: Integers,
    usual_similarity: float,
) -> Floats:
    """(volleys, labels): the sum of the four terms. Each of the first four arguments has a row for each volley."""
    labels = len(first_clusters) - 1
    potentials = np.empty((len(open_set), labels))
    for volley in range(len(open_set)):
        best_closed_set = _strongest(closed_set[volley], 0, closed_set.shape[1])
        nearest_background = _strongest(background[volley], 0, background.shape[1]) if len(background) else -inf
        for label in range(labels):
            clusters = first_clusters[label], first_clusters[label + 1]
            nearest = _strongest(similarities[volley], first_examples[label], first_examples[label + 1])
            background_lead = nearest_background - max(nearest, SCORING.min_background_similarity)
            potentials[volley, label] = (
                _strongest(open_set[volley], *clusters)
                + SCORING.exemplar_gain * (nearest - usual_similarity)
                - SCORING.closed_set_gain * (best_closed_set - _strongest(closed_set[volley], *clusters))
                - SCORING.background_gain * max(background_lead, 0.0)
            )
    return potentials
