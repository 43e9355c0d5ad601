"""Recalls what goes with an object or a movement, from a spiking associative memory."""
