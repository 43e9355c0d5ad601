"""The spiking network that names a volley.

Three layers read the volley. An *example cell* counts the spikes that coincide with one example's. A
*naming neuron* has learned only to tell its label from the others, however sloppily it is drawn. A *label
neuron* has also learned what is no gesture. It is inhibited by the volley's doubt neurons and by a rival's
naming neuron that is ahead of its own, and is excited by the first of its example cells to fire. The label
neuron that fires first names the volley, and if none fires it is rejected.

What was taught as `none`, and would fire all the same, gets a *background cell*, which inhibits the labels
whose examples a volley is less like.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.matches import Match
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import Layer, firing_delays

THRESHOLD = 0.7  # unless a label has its own
# An example cell excites above the usual likeness and inhibits below. In 3-D two attempts agree less.
EXAMPLE_GAIN, USUAL_LIKENESS = 0.5, {2: 0.835, 3: 0.72}
VETO = 7.0  # the inhibition for each unit by which a background cell is ahead of a label's example cells
LEAST_VETO_LIKENESS = 0.74  # strokes in another order are like no example, and no more like the background
RIVALRY = 1.5  # the inhibition for each unit by which another naming neuron is ahead


class Response(NamedTuple):
    """The network's answer to one volley."""

    potentials: Floats  # (labels,)
    delays: Floats  # (labels,): when each label neuron fires; inf for never
    likeness: Floats  # (examples,), from −1 to 1


@dataclass(frozen=True)
class Network:
    axes: int
    labels: list[str]
    examples: list[str]  # ids, grouped by label
    first_examples: Integers  # (labels + 1,): where each label's group starts
    first_poses: Integers  # (labels,): a label has a label neuron and a naming neuron for each pose
    thresholds: Floats  # (labels,)
    label_neurons: Layer
    naming_neurons: Layer
    example_cells: Layer
    background_cells: Layer | None = None

    def respond(self, volleys: Packed) -> Response:
        """The responses to (volleys, bytes), each field with a row for each volley."""
        signs = spike_signs(volleys)
        likeness = self.example_cells.potentials(signs)
        nearest = np.maximum.reduceat(likeness, self.first_examples[:-1], axis=1)
        shaped, naming = (
            np.maximum.reduceat(layer.potentials(signs), self.first_poses, axis=1)
            for layer in (self.label_neurons, self.naming_neurons)
        )
        rivalry = naming.max(axis=1, keepdims=True) - naming
        potentials = shaped + EXAMPLE_GAIN * (nearest - USUAL_LIKENESS[self.axes]) - RIVALRY * rivalry
        if self.background_cells:
            unmeant = self.background_cells.potentials(signs).max(axis=1, keepdims=True)
            potentials -= VETO * np.maximum(unmeant - np.maximum(nearest, LEAST_VETO_LIKENESS), 0)
        leading = potentials == potentials.max(axis=1, keepdims=True)  # a low threshold must not let a runner-up win
        return Response(potentials, firing_delays(leading * potentials / self.thresholds, 1.0), likeness)

    def matches(self, potentials: Floats, delays: Floats, most: int | None = None) -> list[Match]:
        """One volley's labels, best first. The first neuron to fire inhibits the rest."""
        order = np.argsort(-potentials, kind="stable")[:most].tolist()
        scores = np.clip(potentials, 0, 1).round(3).tolist()
        winner = int(delays.argmin()) if np.isfinite(delays).any() else None
        return [Match(self.labels[label], scores[label], label == winner) for label in order]

    def nearest_example(self, likeness: Floats, label: str) -> str:
        number = self.labels.index(label)
        first, stop = int(self.first_examples[number]), int(self.first_examples[number + 1])
        return self.examples[first + int(likeness[first:stop].argmax())]
