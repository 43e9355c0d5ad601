"""A spiking bidirectional associative memory (after Kosko, 1988, and Li, Li, Jiang, Xiao, Tang and Tan, 2022).

Kosko sums every pair into one matrix, where they blur each other. Here each pair keeps a cell of its own between
the two layers, whose weights are the pair's firing states and serve both directions. A cell fires if every field
that it hears matches, and earlier for a better match; then it drives both layers. Mathematically this is a
nearest neighbor with a threshold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.spiking.neurons import count_bits, firing_delays
from kinestream.stages.associator.sides import Side, Volley

SOMA_THRESHOLD = 1e-3  # of a perfect match. The branches decide whether a cell fires, and the soma only when.


@dataclass(frozen=True, eq=False)
class Recollection:
    """A stored pair, as 0 and 1, with NaN where it was stored so."""

    x: Floats
    y: Floats
    score: float  # the cue's spikes that agree, less those that do not, as a share of them all


class Firing(NamedTuple):
    """A cell that fired, and the volleys that it drove the layers to."""

    x: Volley
    y: Volley
    score: float


class SpikingBAM:
    """Stores pairs of binary patterns of any shape, and recalls a pair from a noisy or partial side.

    `fields` cuts each side into equal parts that must each match, such as a color and a shape.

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
        self._sides: tuple[Side, Side] | None = None  # the first pair sets their shapes
        self._cells: dict[bytes, tuple[Volley, Volley]] = {}
        self._stacked: tuple[list[tuple[Volley, Volley]], Volley, Volley] | None = None

    def __len__(self) -> int:
        return len(self._cells)

    def add(self, x: ArrayLike, y: ArrayLike) -> None:
        """A pattern may be in many pairs. A pair that is already stored adds nothing."""
        self._sides = self._sides or (Side(np.shape(x), self._fields[0]), Side(np.shape(y), self._fields[1]))
        pair = self._sides[0].encode(x), self._sides[1].encode(y)
        self._cells[identity(*pair)], self._stacked = pair, None

    def forget(self, x: ArrayLike, y: ArrayLike) -> None:
        if not self._sides or not self._cells.pop(identity(self._sides[0].encode(x), self._sides[1].encode(y)), None):
            raise InputError("that pair is not stored")
        self._stacked = None

    def forward(self, x: ArrayLike) -> list[Recollection]:
        """The pairs that fit, best first; none for an unknown cue. NaN or None in a cue is erased."""
        return self._recall(0, x)

    def backward(self, y: ArrayLike) -> list[Recollection]:
        return self._recall(1, y)

    def fire(self, x: Volley | None = None, y: Volley | None = None) -> list[Firing]:
        """Spikes in, on either side or both, and spikes out, in the order of firing."""
        if not self._sides or not self._cells:
            return []
        pairs, *weights = self._stack()
        potentials, fires, spikes = np.zeros(len(pairs)), np.ones(len(pairs), bool), 0
        for side, cells, cue in zip(self._sides, weights, (x, y), strict=True):
            if cue is not None:
                heard, content = side.listen(cells, cue)
                potentials, fires = potentials + heard, fires & content & (heard > 0)
                spikes += int(count_bits(cue.spiked).sum())
        cells_fired = np.flatnonzero(fires)
        scores = potentials[cells_fired] / max(spikes, 1)
        delays = firing_delays(scores, SOMA_THRESHOLD)
        order = [first for first in np.argsort(delays, kind="stable") if np.isfinite(delays[first])]
        fired = ((pairs[int(cells_fired[first])], float(scores[first])) for first in order)
        return [Firing(x, y, score) for (x, y), score in fired]

    def _recall(self, cued: int, pattern: ArrayLike) -> list[Recollection]:
        if not (sides := self._sides):
            return []
        cue = sides[cued].encode(pattern)
        fired = self.fire(y=cue) if cued else self.fire(x=cue)
        return [Recollection(sides[0].decode(x), sides[1].decode(y), score) for x, y, score in fired]

    def _stack(self) -> tuple[list[tuple[Volley, Volley]], Volley, Volley]:
        if self._stacked is None:
            pairs = list(self._cells.values())
            x, y = (Volley(*map(np.array, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
            self._stacked = pairs, x, y
        return self._stacked


def identity(*volleys: Volley) -> bytes:
    return b"".join(words.tobytes() for volley in volleys for words in volley)
