"""Decides from thumbnails when a scene needs the network."""

from dataclasses import dataclass, field
from math import ceil
from typing import Annotated

import cv2

from kinestream.arrays import ImageArray
from kinestream.vision.unstored import UNSTORED
from kinestream_schemas.objects import Box

THUMBNAIL_SIDE = 40
GLANCE_S = 0.09  # between thumbnails that are compared
CHANGE, CHANGED_CELLS = 14, 3  # two differ if so many pixels do, by so many levels
CHANGED_SHARE = 0.05
SOONEST_S = 0.25  # between looks
LATEST_S, LATEST_EMPTY_S = 2.5, 0.6  # the wait doubles up to these while a scene keeps moving and shows nothing new


@dataclass(slots=True)
class Glance:
    t: float
    ticket: int
    thumbnail: Annotated[ImageArray | None, *UNSTORED] = None  # None if its frame expired

    def differs(self, other: "Glance", box: Box | None = None) -> bool:
        """Anywhere, or in a fair share of a box."""
        if self.thumbnail is None or other.thumbnail is None or self.thumbnail.shape != other.thumbnail.shape:
            return True
        changed = cv2.absdiff(self.thumbnail, other.thumbnail).max(axis=2) > CHANGE
        if box is None:
            return bool(changed.sum() >= CHANGED_CELLS)
        rows, columns = changed.shape
        inside = changed[
            int(box.top * rows) : ceil((box.top + box.height) * rows),
            int(box.left * columns) : ceil((box.left + box.width) * columns),
        ]
        return bool(inside.sum() >= CHANGED_SHARE * inside.size)


@dataclass(slots=True)
class Glances:
    """The network looks when a scene that changed comes to rest, and ever more seldom while it does not."""

    looked: Glance | None = None  # the frame that the network last saw
    recent: list[Glance] = field(default_factory=list)  # the last three
    wait_s: float = SOONEST_S

    def kept(self) -> list[Glance]:
        return [*self.recent, self.looked] if self.looked else self.recent

    def take(self, glance: Glance) -> bool:
        """False if it comes too soon to matter."""
        if self.recent and glance.t - self.recent[-1].t < GLANCE_S:
            return False
        self.recent = [*self.recent[-2:], glance]
        return True

    def unchanged(self, box: Box | None = None) -> bool:
        """Since the last look."""
        return self.looked is not None and not self.looked.differs(self.recent[-1], box)

    def due(self) -> bool:
        """For a scene that has changed."""
        if self.looked is None:
            return True
        waited_s = self.recent[-1].t - self.looked.t
        at_rest = not self.recent[0].differs(self.recent[-1])
        return waited_s >= (max(SOONEST_S, self.wait_s / 4) if at_rest else self.wait_s)

    def note_look(self, in_doubt: bool, empty: bool) -> None:
        self.looked = self.recent[-1]
        self.wait_s = SOONEST_S if in_doubt else min(2 * self.wait_s, LATEST_EMPTY_S if empty else LATEST_S)
