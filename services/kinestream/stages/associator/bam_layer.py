"""One of the two layers of a `SpikingBAM`: it codes patterns as spikes, and matches a cue against stored patterns.

A pattern is sent as a volley, in which every neuron whose value is known fires once, in the XOR-phase code of
`spiking/coding.py`. The neurons are divided into fields of equal size, such as a color and a shape. Each stored pair
has a cell, with one dendritic branch for each field. A branch's potential is the number of spikes that agree with its
weights, less the number that disagree. The branch matches if a z-test finds that too high to be chance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import BitWords, BoolArray, Floats, Integers
from kinestream.errors import InputError, error_context
from kinestream.spiking.coding import firing_states
from kinestream.spiking.neurons import agreements, count_bits

MAX_NEURONS = 2**24  # The largest pattern that a layer accepts.


@dataclass(frozen=True)
class MatchTuning:
    # A match is this many standard deviations above chance, which a random volley reaches once in 17 billion times.
    z_threshold: float = 6.44
    # Errors look like noise if their rates in the on and the off neurons are within this many standard deviations.
    max_noise_z: float = 4.5
    # Errors look like an occlusion if no more than this share of them go in the less common direction.
    max_occlusion_exceptions: float = 0.02


TUNING = MatchTuning()


class Volley(NamedTuple):
    """One bit for each neuron, packed into (fields, words) arrays. Stacked volleys are (cells, fields, words)."""

    states: BitWords  # Whether each neuron fired at the peak of its oscillation, and not at the trough.
    spiked: BitWords  # Whether it fired at all. A neuron whose value is unknown does not.


class BamLayer:
    def __init__(self, shape: tuple[int, ...], fields: int) -> None:
        size = int(np.prod(shape))
        if not 0 < size <= MAX_NEURONS or fields < 1 or size % fields:
            raise InputError(f"a pattern has 1 to {MAX_NEURONS:,} values, as many in each of its {fields} fields")
        self.shape, self._fields, self._field_size = shape, fields, size // fields
        self._position_states = self._packed(firing_states(np.zeros(size, bool)))

    def to_volley(self, pattern: ArrayLike) -> Volley:
        """A value above 0 is on, and any other number is off. NaN or None is unknown, and sends no spike."""
        with error_context("the pattern"):
            values = np.asarray(pattern, np.float32)
        if values.shape != self.shape:
            raise InputError(f"this side's patterns have the shape {self.shape}, not {values.shape}")
        spiked = self._packed(~np.isnan(values))
        return Volley(self._packed(firing_states(values.ravel() > 0)) & spiked, spiked)

    def to_pattern(self, volley: Volley) -> Floats:
        """The pattern as 0 and 1, with NaN for each neuron that did not fire."""
        on, known = self._unpacked(volley.states ^ self._position_states), self._unpacked(volley.spiked)
        return np.where(known, on, np.nan).reshape(self.shape)

    def match(self, cells: Volley, cue: Volley) -> tuple[Integers, BoolArray]:
        """Each cell's potential, and whether all of its branches match the cue. `cells` are their stacked weights.

        A branch that receives n spikes needs a potential of `z_threshold`·√n, so one that receives none does not
        object. A small field cannot reach that potential, so a whole field without an error matches too.
        """
        potentials, spikes = agreements(cells.states, cells.spiked, cue.states, cue.spiked)
        exact = potentials == self._field_size
        matches = (exact | (potentials >= TUNING.z_threshold * np.sqrt(spikes))).all(axis=1)
        if len(passed := matches.nonzero()[0]):
            candidates = Volley(cells.states[passed], cells.spiked[passed])
            false_matches = self._sparse_false_matches(candidates, cue, potentials[passed], spikes[passed])
            matches[passed] = (exact[passed] | ~false_matches).all(axis=1)
        return potentials.sum(axis=1), matches

    def _sparse_false_matches(self, cells: Volley, cue: Volley, potentials: Integers, spikes: Integers) -> BoolArray:
        """(cells, fields): the branches that match only because both patterns are sparse, as drawings of letters are.

        If a of the cue's n neurons are on, and b of the cell's, chance alone gives a potential of (2a − n)(2b − n) / n.
        Where that is more than √n, the potential must pass the z-test against it. The errors must also look either
        like noise, which flips on and off neurons at the same rate, or like an occlusion, which flips only one kind.
        """
        shared, n = cells.spiked & cue.spiked, np.maximum(spikes, 1.0)
        a, b = (count_bits((each.states ^ self._position_states) & shared).astype(np.float64) for each in (cue, cells))
        chance = (2 * a - n) * (2 * b - n) / n
        if not (sparse := chance > np.sqrt(n)).any():
            return np.asarray(sparse)
        deviation = 4 * np.sqrt(a * b * (n - a) * (n - b) / n**3)
        significant = potentials > chance + TUNING.z_threshold * deviation
        errors = (spikes - potentials) / 2
        missing, extra = (errors + b - a) / 2, (errors + a - b) / 2
        # This is a two-proportion z-test of missing / b against extra / (n − b), multiplied out to avoid division.
        noisy = (missing * (n - b) - extra * b) ** 2 * n <= TUNING.max_noise_z**2 * errors * (n - errors) * b * (n - b)
        occluded = np.minimum(missing, extra) <= TUNING.max_occlusion_exceptions * errors
        return np.asarray(sparse & ~(significant & (noisy | occluded)))

    def _packed(self, bits: BoolArray) -> BitWords:
        octets = np.packbits(bits.reshape(self._fields, self._field_size), axis=1)
        words = np.zeros((len(octets), -(-octets.shape[1] // 8)), np.uint64)
        words.view(np.uint8)[:, : octets.shape[1]] = octets
        return words

    def _unpacked(self, words: BitWords) -> BoolArray:
        return np.unpackbits(words.view(np.uint8), axis=1, count=self._field_size).view(bool)


def volley_key(*volleys: Volley) -> bytes:
    """A dictionary key that is equal for equal volleys."""
    return b"".join(words.tobytes() for volley in volleys for words in volley)
