"""One side of a BAM: a layer of XOR-phase neurons, and the branches by which the pair cells hear it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import BitWords, BoolArray, Floats, Integers
from kinestream.errors import InputError, about
from kinestream.spiking.coding import firing_states
from kinestream.spiking.neurons import agreements, count_bits

SURPRISE = 6.44  # standard deviations, which a random volley passes once in 17 billion
EVENNESS = 4.5  # standard deviations by which noise may spoil ink more than blank, or less
ONE_SIDED = 0.02  # the share of a cover's faults that may be of the other kind
MAX_NEURONS = 2**24


class Volley(NamedTuple):
    """(fields, words) each: the firing states, and which neurons fired at all."""

    states: BitWords
    spiked: BitWords


class Side:
    """Its neurons are in fields of equal size. A cell has one branch for each field."""

    def __init__(self, shape: tuple[int, ...], fields: int) -> None:
        size = int(np.prod(shape))
        if not 0 < size <= MAX_NEURONS or fields < 1 or size % fields:
            raise InputError(f"a pattern has 1 to {MAX_NEURONS:,} values, as many in each of its {fields} fields")
        self.shape, self._layout = shape, (fields, size // fields)
        self._positions = self._words(firing_states(np.zeros(size, bool)))

    def encode(self, pattern: ArrayLike) -> Volley:
        """Above 0 is on. NaN or None is not known, and sends no spike."""
        with about("the pattern"):
            values = np.asarray(pattern, np.float32)
        if values.shape != self.shape:
            raise InputError(f"this side's patterns have the shape {self.shape}, not {values.shape}")
        spiked = self._words(~np.isnan(values))
        return Volley(self._words(firing_states(values.ravel() > 0)) & spiked, spiked)

    def decode(self, volley: Volley) -> Floats:
        on, known = self._flags(volley.states ^ self._positions), self._flags(volley.spiked)
        return np.where(known, on, np.nan).reshape(self.shape)

    def listen(self, cells: Volley, cue: Volley) -> tuple[Integers, BoolArray]:
        """For cells whose weights are stacked volleys: each one's potential, and whether no branch of it objects.

        A branch that hears n spikes needs 6.44·√n, or a whole field with no fault where that is less.
        """
        potentials, spikes = agreements(cells.states, cells.spiked, cue.states, cue.spiked)
        exact = potentials == self._layout[1]
        content = (exact | (potentials >= SURPRISE * np.sqrt(spikes))).all(axis=1)
        if len(near := content.nonzero()[0]):
            fooled = self._fooled(Volley(cells.states[near], cells.spiked[near]), cue, potentials[near], spikes[near])
            content[near] = (exact[near] | ~fooled).all(axis=1)
        return potentials.sum(axis=1), content

    def _fooled(self, cells: Volley, cue: Volley, potentials: Integers, spikes: Integers) -> BoolArray:
        """The branches to inhibit, because two pictures that are mostly blank agree by chance.

        With a and b of n neurons on, chance gives a potential of (2a − n)(2b − n) / n. Where that counts, the
        potential must be surprising beyond it, and the faults must look like noise, which spoils ink and blank
        alike, or like a cover, which spoils only one of them.
        """
        heard, n = cells.spiked & cue.spiked, np.maximum(spikes, 1.0)
        a, b = (count_bits((volley.states ^ self._positions) & heard).astype(np.float64) for volley in (cue, cells))
        chance = (2 * a - n) * (2 * b - n) / n
        if not (counts := chance > np.sqrt(n)).any():
            return np.asarray(counts)
        spread = 4 * np.sqrt(a * b * (n - a) * (n - b) / n**3)
        faults = (spikes - potentials) / 2
        missing, extra = (faults + b - a) / 2, (faults + a - b) / 2
        noisy = (missing * (n - b) - extra * b) ** 2 * n <= EVENNESS**2 * faults * (n - faults) * b * (n - b)
        covered = np.minimum(missing, extra) <= ONE_SIDED * faults
        return np.asarray(counts & ~((potentials > chance + SURPRISE * spread) & (noisy | covered)))

    def _words(self, flags: BoolArray) -> BitWords:
        packed = np.packbits(flags.reshape(self._layout), axis=1)
        words = np.zeros((len(packed), -(-packed.shape[1] // 8)), np.uint64)
        words.view(np.uint8)[:, : packed.shape[1]] = packed
        return words

    def _flags(self, words: BitWords) -> BoolArray:
        return np.unpackbits(words.view(np.uint8), axis=1, count=self._layout[1]).view(bool)
