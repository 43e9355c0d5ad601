"""What every recognizer says about a cut recording."""

from typing import NamedTuple

GESTURE_THRESHOLD = 0.7  # unless a label has its own


class Match(NamedTuple):
    """How well a recording fits a label, from 0 to 1, and whether that is enough to fire."""

    label: str
    score: float
    accepted: bool
