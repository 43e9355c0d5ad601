"""XOR-phase coding (Li, Li, Jiang, Xiao, Tang and Tan, 2022).

Neuron i of N has an activation a and a position state p = i mod 2. Its firing state f = a XOR p shifts
its oscillation, of period T and phase θ = i·T/N, up or down, so it fires at the peak or at the trough:
t = (θ + (1 − f)·T/2) mod T. So a volley packs into one bit a neuron.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinestream.arrays import BoolArray, Floats, Packed


def firing_states(activations: BoolArray) -> BoolArray:
    """f = a XOR p, along the last axis."""
    states: BoolArray = activations ^ _position_states(activations.shape[-1])
    return states


@lru_cache(maxsize=16)
def _position_states(neurons: int) -> BoolArray:
    return np.resize([False, True], neurons)


def xor_phase(pattern: ArrayLike, period: float = 1.0) -> Floats:
    """The time at which each neuron fires, for a binary pattern of any shape.

    >>> xor_phase([1, 1, 0, 0], period=4)
    array([0., 3., 0., 3.])
    """
    activations = np.asarray(pattern, dtype=bool)
    states = firing_states(activations.ravel())
    phases = np.arange(states.size) / states.size
    times: Floats = (phases + ~states / 2) % 1 * period
    return times.reshape(activations.shape)


def pack(activations: BoolArray) -> Packed:
    """(volleys, neurons) activations as (volleys, neurons / 8) bytes of firing states."""
    return np.packbits(firing_states(activations), axis=-1)


def spike_signs(volleys: Packed) -> NDArray[np.float32]:
    """(volleys, neurons): +1 for a spike at its neuron's peak, −1 for one at the trough."""
    return np.unpackbits(volleys, axis=-1).astype(np.float32) * np.float32(2) - np.float32(1)
