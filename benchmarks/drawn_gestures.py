"""The drawn gestures that the benchmarks teach and test with, the same for Kinestream and its peers."""

import numpy as np

from kinestream.paths.samples import draw, perform

RANDOM = np.random.default_rng(11)
SHAPES = {f"shape {number}": RANDOM.random((5, 2)) for number in range(16)}
EXAMPLES = [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(3)]
THIRTY = EXAMPLES[:30]
ATTEMPTS = [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(30)]


def performance(gestures, labels=16, first=0):
    """An uncut recording, in which each gesture takes 1.2 s after a rest of 1 s, and the labels in it."""
    names = [f"shape {(first + number) % labels}" for number in range(gestures)]
    return perform([draw(SHAPES[name], RANDOM) for name in names], RANDOM), names
