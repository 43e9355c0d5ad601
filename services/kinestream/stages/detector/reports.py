"""Decides when what the detector sees is news."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from kinestream_schemas.objects import Box

# So many looks in a row must agree. A thing that turns in the hand shows other shapes, so a new shape needs more.
LOOKS, LOOKS_FOR_A_SHAPE = 2, 4
STILL_S = 0.25  # or the scene stays as it was for this long


@dataclass(frozen=True, slots=True)
class Seen:
    color: str
    shape: str
    score: float
    method: str
    box: Box
    hull: list[tuple[float, float]] | None = None


@dataclass(slots=True)
class Reports:
    """Each method returns the object to publish now, if there is one."""

    standing: Seen | None = None  # what subscribers last heard, while it is there
    latest: Seen | None = None
    since: float = 0.0  # the first of the looks in a row that saw the latest
    looks: int = 0

    @property
    def in_doubt(self) -> bool:
        return _label(self.latest) != _label(self.standing)

    def look(self, t: float, seen: Seen | None, shapes: Collection[str]) -> Seen | None:
        """`shapes` are all that it might be taken for. If the standing one is among them, nothing has changed."""
        if seen and self.standing and seen.color == self.standing.color and self.standing.shape in shapes:
            seen = replace(seen, shape=self.standing.shape)
        if not self.looks or _label(seen) != _label(self.latest):
            self.since, self.looks = t, 0
        self.latest, self.looks = seen, self.looks + 1
        return self.accept() if self.looks >= (LOOKS_FOR_A_SHAPE if self.only_reshaped else LOOKS) else None

    @property
    def only_reshaped(self) -> bool:
        return self.latest is not None and self.standing is not None and self.latest.color == self.standing.color

    def accept(self) -> Seen | None:
        news, self.standing = self.latest if self.in_doubt else None, self.latest
        return news


def _label(seen: Seen | None) -> tuple[str, str] | None:
    return (seen.color, seen.shape) if seen else None
