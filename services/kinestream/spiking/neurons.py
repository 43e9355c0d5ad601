"""Leaky integrate-and-fire neurons that read XOR-phase volleys, in exact event-driven form.

During the volley's period T the membrane obeys τ·dv/dt = −v, and a spike at time t through synapse i
adds w·sign(cos ω(t − θ))·exp((T − t)/τ). The last factor cancels the leak, so v(T) = Σ w·s, with s = +1
for a spike at the peak and −1 for one at the trough.

In the next period the membrane charges toward v(T) from rest and fires on crossing its threshold: once,
earlier for a stronger potential, and never for one at or below the threshold.
"""

import numpy as np

from kinestream.arrays import BitWords, Floats, Integers


def firing_delays(potentials: Floats, threshold: float) -> Floats:
    """How long after T each neuron fires, in units of τ: −ln(1 − threshold / v). inf if it stays silent.

    >>> firing_delays(np.array([2.0, 1.0, 0.5]), threshold=0.5).round(2)
    array([0.29, 0.69,  inf])
    """
    delays = np.empty(potentials.shape)
    delays.fill(np.inf)
    fires = potentials > threshold
    if len(strong := potentials[fires]):
        delays[fires] = -np.log1p(-threshold / strong)
    return delays


def agreements(weights: BitWords, synapses: BitWords, states: BitWords, spiked: BitWords) -> tuple[Integers, Integers]:
    """v(T) for neurons whose weights are ±1, and how many spikes each received. Both are (neurons, branches).

    Σ w·s is the number of spikes that agree with their weight minus the number that do not, so it takes only a count
    of bits. `weights` and the mask `synapses` are (neurons, branches, words). `states` and the mask `spiked` are one
    volley, (branches, words).
    """
    received = synapses & spiked
    spikes = count_bits(received)
    return spikes - 2 * count_bits((weights ^ states) & received), spikes


def count_bits(words: BitWords) -> Integers:
    """The number of bits that are set, summed along the last axis."""
    counts: Integers = np.einsum("...i->...", np.bitwise_count(words), dtype=np.int64)
    return counts
