"""Feeds `trajectories` from a topic that the user already has."""
