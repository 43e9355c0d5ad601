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
from math import inf
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.stages.classifier.layers import Cells, Layer

# An example cell excites above the usual likeness and inhibits below. In 3-D two attempts agree less.
EXAMPLE_GAIN, USUAL_LIKENESS = 0.5, {2: 0.835, 3: 0.72}
VETO = 7.0  # the inhibition for each unit by which a background cell is ahead of a label's example cells
LEAST_VETO_LIKENESS = 0.74  # strokes in another order are like no example, and no more like the background
RIVALRY = 1.5  # the inhibition for each unit by which another naming neuron is ahead
NO_CELLS = np.empty((0, 0))


class Response(NamedTuple):
    """The network's answer, with a row for each volley."""

    potentials: Floats  # (volleys, labels)
    likeness: Floats  # (volleys, examples), from −1 to 1


@dataclass(frozen=True)
class Network:
    axes: int
    labels: list[str]
    examples: list[str]  # ids, grouped by label
    first_examples: Integers  # (labels + 1,): where each label's group starts
    first_poses: Integers  # (labels + 1,): a label has a label neuron and a naming neuron for each pose
    label_neurons: Layer
    naming_neurons: Layer
    example_cells: Cells
    background_cells: Cells | None = None

    def respond(self, volleys: Packed) -> Response:
        """volleys: (volleys, bytes)."""
        likeness = self.example_cells.potentials(volleys)
        potentials = _integrate(
            self.label_neurons.potentials(volleys),
            self.naming_neurons.potentials(volleys),
            likeness,
            self.background_cells.potentials(volleys) if self.background_cells else NO_CELLS,
            self.first_poses,
            self.first_examples,
            USUAL_LIKENESS[self.axes],
        )
        return Response(potentials, likeness)

    def nearest_example(self, likeness: Floats, label: str) -> str:
        number = self.labels.index(label)
        first, stop = int(self.first_examples[number]), int(self.first_examples[number + 1])
        return self.examples[first + int(likeness[first:stop].argmax())]


@kernel()
def _strongest(potentials: Floats, first: int, stop: int) -> float:
    strongest = -inf
    for neuron in range(first, stop):
        strongest = max(strongest, potentials[neuron])
    return strongest


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], i8[::1], f8)")
def _integrate(
    shaped: Floats,
    naming: Floats,
    likeness: Floats,
    unmeant: Floats,
    first_poses: Integers,
    first_examples: Integers,
    usual_likeness: float,
) -> Floats:
    """Each label neuron's potential, from those of the layers, which have a row for each volley."""
    labels = len(first_poses) - 1
    potentials = np.empty((len(shaped), labels))
    for volley in range(len(shaped)):
        best_named = _strongest(naming[volley], 0, naming.shape[1])
        background = _strongest(unmeant[volley], 0, unmeant.shape[1]) if len(unmeant) else -inf
        for label in range(labels):
            poses = first_poses[label], first_poses[label + 1]
            nearest = _strongest(likeness[volley], first_examples[label], first_examples[label + 1])
            potentials[volley, label] = (
                _strongest(shaped[volley], *poses)
                + EXAMPLE_GAIN * (nearest - usual_likeness)
                - RIVALRY * (best_named - _strongest(naming[volley], *poses))
                - VETO * max(background - max(nearest, LEAST_VETO_LIKENESS), 0.0)
            )
    return potentials
