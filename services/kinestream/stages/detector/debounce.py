"""Debouncing: an object is published once, when several detections in a row have agreed on its label.

Without it, an object that passes by or a single wrong detection would be an event. An empty scene is confirmed in the
same way as an object. It is not published, but after it the same object counts as new again.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from kinestream_schemas.objects import Box


@dataclass(frozen=True)
class DebounceTuning:
    min_streak: int = 2  # This many detections in a row confirm a label.
    # If only the shape has changed, this many are needed, because an object that turns in the hand shows other shapes.
    min_shape_streak: int = 4
    still_s: float = 0.25  # A detection is also confirmed when the scene has not changed for this long after it.
    photograph_gap_s: float = 1.0  # A frame this long before the next is a photograph. One detection confirms it.


TUNING = DebounceTuning()


@dataclass(frozen=True, slots=True)
class Observation:
    """The fields of a `Detection` that an event needs. It has no arrays, so a snapshot can hold it."""

    color: str
    shape: str
    score: float
    method: str  # The saliency method that found it.
    box: Box
    hull: list[tuple[float, float]] | None = None  # None only if it was restored from an early snapshot.


@dataclass(slots=True)
class Debouncer:
    """Wherever an observation is None, the scene was empty."""

    confirmed: Observation | None = None  # The latest observation of the published object, while that is in view.
    latest: Observation | None = None  # The result of the last detection.
    streak_start: float = 0.0  # The time of the first of the detections in a row that gave the latest label.
    streak: int = 0  # The number of those detections.

    @property
    def is_unconfirmed(self) -> bool:
        return _label(self.latest) != _label(self.confirmed)

    def observe(self, t: float, observed: Observation | None, shapes: Collection[str]) -> Observation | None:
        """Counts a detection, and returns the object to publish now, if there is one.

        `shapes` are all the shapes that the object could plausibly have. The confirmed shape is kept if it is among
        them, so that an outline on the boundary between two shapes does not flip back and forth.
        """
        if observed and self.confirmed and observed.color == self.confirmed.color and self.confirmed.shape in shapes:
            observed = replace(observed, shape=self.confirmed.shape)
        if not self.streak or _label(observed) != _label(self.latest):
            self.streak_start, self.streak = t, 0
        self.latest, self.streak = observed, self.streak + 1
        same_color = observed and self.confirmed and observed.color == self.confirmed.color
        return self.confirm() if self.streak >= (TUNING.min_shape_streak if same_color else TUNING.min_streak) else None

    def confirm(self) -> Observation | None:
        """Confirms the latest observation, and returns it if it is an object with a new label."""
        to_publish = self.latest if self.is_unconfirmed else None
        self.confirmed = self.latest
        return to_publish


def _label(observed: Observation | None) -> tuple[str, str] | None:
    return (observed.color, observed.shape) if observed else None
