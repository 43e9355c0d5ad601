"""The spiking network that names a volley.

Two layers read the volley. An *example cell* counts the spikes that coincide with one example's. A
*label neuron* sums the spikes through learned synapses, is inhibited by the volley's doubt neurons, and
is excited by the first of its example cells to fire. The label neuron that fires first names the volley,
and if none fires it is rejected.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.matches import Match
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import Layer, firing_delays

THRESHOLD = 0.7
EXAMPLE_GAIN, USUAL_LIKENESS = 0.5, 0.82  # an example cell excites above this likeness and inhibits below


class Response(NamedTuple):
    """The network's answer to one volley."""

    potentials: Floats  # (labels,)
    delays: Floats  # (labels,): when each label neuron fires; inf for never
    likeness: Floats  # (examples,), from −1 to 1


@dataclass(frozen=True)
class Network:
    labels: list[str]
    examples: list[str]  # ids, grouped by label
    first_examples: Integers  # (labels + 1,): where each label's group starts
    label_neurons: Layer
    example_cells: Layer

    def respond(self, volleys: Packed) -> Response:
        """The responses to (volleys, bytes), each field with a row for each volley."""
        signs = spike_signs(volleys)
        likeness = self.example_cells.potentials(signs)
        nearest = np.maximum.reduceat(likeness, self.first_examples[:-1], axis=1)
        potentials = self.label_neurons.potentials(signs) + EXAMPLE_GAIN * (nearest - USUAL_LIKENESS)
        return Response(potentials, firing_delays(potentials, THRESHOLD), likeness)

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
