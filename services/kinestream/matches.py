"""A label with its score, which is how every recognizer answers for a recording of one movement."""

from typing import NamedTuple

GESTURE_THRESHOLD = 0.7  # The score that a gesture must exceed, unless its label has its own threshold.


class Match(NamedTuple):
    """How well a recording fits a label, from 0 to 1, and whether that is enough to fire."""

    label: str
    score: float
    accepted: bool
