"""A spiking bidirectional associative memory, or BAM (after Kosko, 1988, and Li, Li, Jiang, Xiao, Tang and Tan, 2022).

A BAM stores pairs of patterns (x, y), and recalls a pair from either half. Kosko's rule sums all the pairs into one
weight matrix, where they interfere with each other. Here each pair has a cell of its own between the two layers. The
cell's weights are the pair's firing states, and they serve both directions. A cell fires if every cued field matches,
and it fires earlier for a better match. It then drives both layers to its pair. Mathematically this is a
nearest-neighbor search with a threshold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.spiking.neurons import count_bits, firing_delays
from kinestream.stages.associator.bam_layer import BamLayer, Volley, volley_key

# A cell's firing threshold, as a share of a perfect match. It is below the score of any cell whose branches match, so
# the branches decide whether a cell fires, and this decides only when.
SOMA_THRESHOLD = 1e-3


@dataclass(frozen=True, eq=False)
class Recollection:
    """A stored pair that a cue recalled. Its values are 0 and 1, with NaN wherever an unknown value was stored."""

    x: Floats
    y: Floats
    score: float  # The cue's spikes that agree with the pair, less those that disagree, as a share of all its spikes.


class Firing(NamedTuple):
    """A `Recollection` that is still in the form of spikes, so that it can cue another memory."""

    x: Volley
    y: Volley
    score: float


class SpikingBAM:
    """Stores pairs of binary patterns of any shape, and recalls a pair from a noisy or partial copy of either half.

    `fields` divides x and y into that many equal parts, such as a color and a shape. Every cued part must match.

    >>> random = np.random.default_rng(0)
    >>> picture, name = random.random((32, 32)) < 0.5, random.random(256) < 0.5
    >>> bam = SpikingBAM()
    >>> bam.add(picture, name)
    >>> (found,) = bam.forward(picture ^ (random.random((32, 32)) < 0.3))
    >>> bool((found.y == name).all()), bam.backward(~name)
    (True, [])
    """

    def __init__(self, fields: tuple[int, int] = (1, 1)) -> None:
        self._fields = fields
        self._layers: tuple[BamLayer, BamLayer] | None = None  # The first pair that is added sets their shapes.
        self._cells: dict[bytes, tuple[Volley, Volley]] = {}
        self._stacked: tuple[list[tuple[Volley, Volley]], Volley, Volley] | None = None

    def __len__(self) -> int:
        return len(self._cells)

    def add(self, x: ArrayLike, y: ArrayLike) -> None:
        """Stores a pair, unless it is stored already. One pattern may be in many pairs."""
        self._layers = self._layers or (BamLayer(np.shape(x), self._fields[0]), BamLayer(np.shape(y), self._fields[1]))
        pair = self._layers[0].to_volley(x), self._layers[1].to_volley(y)
        self._cells[volley_key(*pair)], self._stacked = pair, None

    def forget(self, x: ArrayLike, y: ArrayLike) -> None:
        """Removes a pair, which must be given exactly as it was stored."""
        layers = self._layers
        if not layers or not self._cells.pop(volley_key(layers[0].to_volley(x), layers[1].to_volley(y)), None):
            raise InputError("that pair is not stored")
        self._stacked = None

    def forward(self, x: ArrayLike) -> list[Recollection]:
        """The pairs whose x matches the cue, best first. NaN or None in the cue marks a value as unknown."""
        return self._recall(0, x)

    def backward(self, y: ArrayLike) -> list[Recollection]:
        """The same as `forward`, for a cue on y."""
        return self._recall(1, y)

    def fire(self, x: Volley | None = None, y: Volley | None = None) -> list[Firing]:
        """Sends spikes into either layer or both, and returns the cells that fire, earliest first."""
        if not self._layers or not self._cells:
            return []
        pairs, *weights = self._stacked_weights()
        potentials, fires, spikes = np.zeros(len(pairs)), np.ones(len(pairs), bool), 0
        for layer, cells, cue in zip(self._layers, weights, (x, y), strict=True):
            if cue is not None:
                layer_potentials, matches = layer.match(cells, cue)
                potentials, fires = potentials + layer_potentials, fires & matches & (layer_potentials > 0)
                spikes += int(count_bits(cue.spiked).sum())
        cells_fired = np.flatnonzero(fires)
        scores = potentials[cells_fired] / max(spikes, 1)
        delays = firing_delays(scores, SOMA_THRESHOLD)
        order = [index for index in np.argsort(delays, kind="stable") if np.isfinite(delays[index])]
        fired = ((pairs[int(cells_fired[index])], float(scores[index])) for index in order)
        return [Firing(x, y, score) for (x, y), score in fired]

    def _recall(self, cued_layer: int, pattern: ArrayLike) -> list[Recollection]:
        if not (layers := self._layers):
            return []
        cue = layers[cued_layer].to_volley(pattern)
        fired = self.fire(y=cue) if cued_layer else self.fire(x=cue)
        return [Recollection(layers[0].to_pattern(x), layers[1].to_pattern(y), score) for x, y, score in fired]

    def _stacked_weights(self) -> tuple[list[tuple[Volley, Volley]], Volley, Volley]:
        """The pairs, and their x and y volleys stacked so that all cells are matched at once. The result is cached."""
        if self._stacked is None:
            pairs = list(self._cells.values())
            x, y = (Volley(*map(np.array, zip(*volleys, strict=True))) for volleys in zip(*pairs, strict=True))
            self._stacked = pairs, x, y
        return self._stacked
