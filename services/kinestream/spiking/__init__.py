"""The spike code and the neuron that reads it."""
