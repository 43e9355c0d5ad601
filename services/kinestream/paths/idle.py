"""The idle ends of a recording."""

import numpy as np

from kinestream.arrays import Floats

IDLE_RADIUS = 0.04  # of the extent: an end is idle while it stays within this


def moving_span(points: Floats) -> tuple[int, int]:
    """For (points, axes) that move: the last point before they set off, and the first after they arrive."""
    radius = IDLE_RADIUS * np.linalg.norm(np.ptp(points, axis=0))
    sets_off, arrives = (np.argmax(np.linalg.norm(way - way[0], axis=1) > radius) for way in (points, points[::-1]))
    return int(sets_off) - 1, len(points) - int(arrives)
