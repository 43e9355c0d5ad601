"""A motion gate: it compares thumbnails to choose the few frames on which the detector runs.

A detection costs tens of milliseconds, and comparing two thumbnails costs almost nothing. The detector does not run
while the scene is the same as at the last detection. While the scene keeps moving and the result stays the same, the
interval between detections doubles. A scene that has changed and then come to rest waits only a part of that interval.
"""

from dataclasses import dataclass, field
from math import ceil
from typing import Annotated

import cv2

from kinestream.arrays import ImageArray
from kinestream.stored_state import UNSTORED
from kinestream_schemas.objects import Box


@dataclass(frozen=True)
class MotionGateTuning:
    thumbnail_side: int = 40  # The number of pixels on a thumbnail's longer side.
    min_spacing_s: float = 0.09  # A frame that comes sooner after the last thumbnail is skipped.
    min_difference: int = 14  # A pixel has changed if one of its channels differs by more than this many levels.
    min_changed_pixels: int = 3  # A scene has changed if at least this many pixels have.
    min_changed_share: float = 0.05  # An object's box has changed if at least this share of its pixels have.
    min_interval_s: float = 0.25  # The interval between detections at first, and while a result is unconfirmed.
    max_interval_s: float = 2.5  # The interval doubles up to this while an object is in view.
    max_empty_interval_s: float = 0.6  # It doubles only up to this in an empty scene, where an object may appear.


TUNING = MotionGateTuning()


@dataclass(slots=True)
class Thumbnail:
    t: float
    offset: int  # The offset of its frame's record, from which the pixels are restored after a snapshot.
    pixels: Annotated[ImageArray | None, *UNSTORED] = None  # None if that record has expired.

    def differs(self, other: "Thumbnail", box: Box | None = None) -> bool:
        """Whether the two differ anywhere or, if a box is given, inside it. Any that cannot be compared differ."""
        if self.pixels is None or other.pixels is None or self.pixels.shape != other.pixels.shape:
            return True
        changed = cv2.absdiff(self.pixels, other.pixels).max(axis=2) > TUNING.min_difference
        if box is None:
            return bool(changed.sum() >= TUNING.min_changed_pixels)
        rows, columns = changed.shape
        inside = changed[
            int(box.top * rows) : ceil((box.top + box.height) * rows),
            int(box.left * columns) : ceil((box.left + box.width) * columns),
        ]
        return bool(inside.sum() >= TUNING.min_changed_share * inside.size)


@dataclass(slots=True)
class MotionGate:
    reference: Thumbnail | None = None  # The frame on which the detector last ran.
    recent: list[Thumbnail] = field(default_factory=list)  # The last three thumbnails, oldest first.
    interval_s: float = TUNING.min_interval_s  # The current interval between detections in a moving scene.

    def thumbnails(self) -> list[Thumbnail]:
        return [*self.recent, self.reference] if self.reference else self.recent

    def add(self, thumbnail: Thumbnail) -> bool:
        """Keeps a thumbnail and returns True, unless it comes too soon after the last one."""
        if self.recent and thumbnail.t - self.recent[-1].t < TUNING.min_spacing_s:
            return False
        self.recent = [*self.recent[-2:], thumbnail]
        return True

    def is_unchanged(self, box: Box | None = None) -> bool:
        """Whether the scene, or a box in it, is the same as at the last detection."""
        return self.reference is not None and not self.reference.differs(self.recent[-1], box)

    def is_due(self) -> bool:
        """Whether a scene that has changed has waited long enough for its next detection."""
        if self.reference is None:
            return True
        waited_s = self.recent[-1].t - self.reference.t
        at_rest = not self.recent[0].differs(self.recent[-1])
        return waited_s >= (max(TUNING.min_interval_s, self.interval_s / 4) if at_rest else self.interval_s)

    def record_detection(self, unconfirmed: bool, empty: bool) -> None:
        """Notes that the detector ran on the newest thumbnail's frame, and sets the interval until it runs again."""
        self.reference = self.recent[-1]
        max_interval_s = TUNING.max_empty_interval_s if empty else TUNING.max_interval_s
        self.interval_s = TUNING.min_interval_s if unconfirmed else min(2 * self.interval_s, max_interval_s)
