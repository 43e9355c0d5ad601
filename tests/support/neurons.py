"""The oracle for the event-driven neurons."""

import numpy as np


def simulate(spike_times, weights, bias, threshold, ticks=4096, tau=0.5):
    """A clock-driven leaky neuron over a period of 1: its potential at the end, and its delay to fire in τ."""
    phases = np.arange(len(spike_times)) / len(spike_times)
    leak = np.exp(-1 / ticks / tau)
    potential = bias * np.exp(1 / tau)
    for tick in range(ticks):
        now = tick / ticks
        for i in np.flatnonzero(np.rint(spike_times * ticks) == tick):
            potential += weights[i] * np.sign(np.cos(2 * np.pi * (now - phases[i]))) * np.exp((1 - now) / tau)
        potential *= leak
    charge, delays = np.zeros_like(potential), np.full(potential.shape, np.inf)
    for tick in range(1, 5 * ticks):
        charge = potential + (charge - potential) * leak
        delays[(charge > threshold) & np.isinf(delays)] = tick / ticks / tau
    return potential, delays
