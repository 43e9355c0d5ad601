"""The two kinds of layer that read a volley: neurons with learned weights, and stored exemplars.

`spiking.neurons` explains why a neuron's potential is a weighted sum over spikes. Weights are quantized to whole
numbers, so that the sums come out the same in any order, in any batch and on any processor.
"""

import numpy as np
from numpy.typing import NDArray

from kinestream.arrays import BitWords, Floats, Packed
from kinestream.kernel import kernel
from kinestream.paths.rejection_features import REJECTION_NEURONS

MAX_QUANTIZED_SUM = 2**22  # The most that a neuron's absolute weights add up to, which keeps every sum within 32 bits.

# The masks of the parallel bit count.
_PAIRS = np.uint64(0x5555555555555555)
_QUADS = np.uint64(0x3333333333333333)
_BYTES = np.uint64(0x0F0F0F0F0F0F0F0F)
_EACH_BYTE = np.uint64(0x0101010101010101)


class DenseLayer:
    """Fully connected neurons with learned, quantized weights."""

    def __init__(self, weights: Floats, bias: Floats) -> None:
        """weights: (synapses, neurons). bias: (neurons,), the potential that each starts from."""
        strongest = max(float(np.abs(weights).sum(axis=0).max()), 1.0)
        self._quantum = 2.0 ** np.ceil(np.log2(strongest / MAX_QUANTIZED_SUM))
        self._weights = np.rint(weights.T / self._quantum).astype(np.int32, order="C")
        self._bias = np.rint(bias / self._quantum)

    def potentials(self, volleys: Packed) -> Floats:
        """(volleys, neurons): each neuron's potential at the end of the volley's period."""
        return _weighted_sums(volleys, self._weights, self._bias, self._quantum)


class Exemplars:
    """Stored volleys, to which others are compared by Hamming distance. Only the shape neurons count."""

    def __init__(self, volleys: Packed) -> None:
        self._shapes = as_words(volleys, REJECTION_NEURONS // 8)

    def similarities(self, volleys: Packed) -> Floats:
        """(volleys, exemplars): from −1 to 1, which is the same shape."""
        shape_bits = 8 * volleys.shape[1] - REJECTION_NEURONS
        return hamming_similarities(as_words(volleys, REJECTION_NEURONS // 8), self._shapes, shape_bits)


@kernel("f8[:, ::1](Array(u1, 2, 'C', True), i4[:, ::1], f8[::1], f8)")
def _weighted_sums(volleys: Packed, weights: NDArray[np.int32], bias: Floats, quantum: float) -> Floats:
    """Σ w·s, with s = +1 for a spike at its neuron's peak and −1 for one at the trough."""
    potentials, signs = np.empty((len(volleys), len(weights))), np.empty(weights.shape[1], np.int32)
    for volley in range(len(volleys)):
        for byte in range(len(signs) // 8):
            for bit in range(8):
                signs[8 * byte + bit] = 2 * (volleys[volley, byte] >> (7 - bit) & 1) - 1
        for neuron in range(len(weights)):
            total = np.int32(0)
            for synapse in range(len(signs)):
                total = np.int32(total + weights[neuron, synapse] * signs[synapse])
            potentials[volley, neuron] = (total + bias[neuron]) * quantum
    return potentials


@kernel("u8[:, ::1](Array(u1, 2, 'C', True), i8)")
def as_words(rows: Packed, left_out: int) -> BitWords:
    """Each row as 64-bit words, without its last `left_out` bytes and padded with zeros."""
    kept = rows.shape[1] - left_out
    filled = np.zeros((len(rows), 8 * -(-kept // 8)), np.uint8)
    for row in range(len(rows)):
        for byte in range(kept):
            filled[row, byte] = rows[row, byte]
    return filled.view(np.uint64)


@kernel()
def _count_bits(word: np.uint64) -> np.uint64:
    """The population count. The compiler recognizes this pattern, and makes it one instruction."""
    word = word - (word >> np.uint64(1) & _PAIRS)
    word = (word & _QUADS) + (word >> np.uint64(2) & _QUADS)
    return (word + (word >> np.uint64(4)) & _BYTES) * _EACH_BYTE >> np.uint64(56)


@kernel("f8[:, ::1](u8[:, ::1], u8[:, ::1], i8)")
def hamming_similarities(rows: BitWords, others: BitWords, bits: int) -> Floats:
    """(rows, others): the mean product of their signs, 1 − 2 × the share of their bits that differ."""
    found = np.empty((len(rows), len(others)))
    for row in range(len(rows)):
        for other in range(len(others)):
            differing = np.uint64(0)
            for word in range(rows.shape[1]):
                differing += _count_bits(rows[row, word] ^ others[other, word])
            found[row, other] = 1 - 2 * differing / bits
    return found
