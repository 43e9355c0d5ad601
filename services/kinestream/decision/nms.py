"""Temporal non-maximum suppression (NMS): keeps one of the many overlapping detections that one movement gives.

A stream has no end, so each detection is held until no later one could replace it. Suppression also knows how labels
relate. An L begins with a stroke down, so "down" waits to see whether an L follows, and then loses to it.
"""

from dataclasses import dataclass, field
from typing import Self

from kinestream.decision.detection import TemporalDetection


@dataclass(frozen=True)
class NMSTuning:
    min_hold_s: float = 0.1  # A better cut of the same movement ends within this time.
    max_hold_s: float = 3.0  # No detection waits longer than this for a better one.
    poor_fit_hold: float = 0.3  # A poor fit may be half made, so it waits this × (1 − score) × its duration.
    remainder_slack: float = 1.5  # The rest of a longer movement may be this many times slower than its beginning.
    min_overlap: float = 0.25  # Two detections compete if they share this much of the shorter one.
    min_whole_ratio: float = 1.2  # A whole takes more than this many times as long as its part.
    follow_through_s: float = 0.6  # A return stroke or a spare swing comes within this time of the movement.


NMS = NMSTuning()


@dataclass
class LabelRelations:
    """Which other labels fire incidentally while one label's movement is made."""

    parts: set[str] = field(default_factory=set)  # The labels that a piece of this movement looks like.
    returns: set[str] = field(default_factory=set)  # The labels that the way back to its start looks like.
    remainder: float = 0.0  # If it is a part of another label: the most that follows it there, in its own lengths.


@dataclass(slots=True)
class PendingDetection:
    """A detection that may still be replaced. It copies its label's relations, since the library may change."""

    detection: TemporalDetection
    strength: float  # Its score before clipping and rounding, which still tells two very good fits apart.
    due: float  # Once the stream is past this time, nothing can replace it.
    parts: frozenset[str]
    returns: frozenset[str]
    # The time that it covers: its own, and that of the detections of its label that it has suppressed.
    start: float
    end: float

    @classmethod
    def of(cls, detection: TemporalDetection, strength: float, relations: LabelRelations) -> Self:
        """A label that begins a longer movement is held until that movement could have ended."""
        start, end = detection.start, detection.end
        durations = NMS.remainder_slack * relations.remainder + NMS.poor_fit_hold * (1 - detection.score)
        due = end + min(NMS.min_hold_s + durations * (end - start), NMS.max_hold_s)
        return cls(detection, strength, due, frozenset(relations.parts), frozenset(relations.returns), start, end)

    def overlaps(self, other: Self) -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared >= NMS.min_overlap * min(self.end - self.start, other.end - other.start)

    def contains(self, part: Self) -> bool:
        is_longer = self.end - self.start > NMS.min_whole_ratio * (part.end - part.start)
        return is_longer and part.detection.label in self.parts

    def beats(self, rival: Self) -> bool:
        """A whole beats its part, however neatly the part was made. Otherwise the better fit wins."""
        if self.contains(rival) or rival.contains(self):
            return self.contains(rival)
        return self.strength > rival.strength

    def absorb(self, loser: Self) -> None:
        """Covers the loser's time too if it has the same label, so that a wave with more swings is one event."""
        if loser.detection.label == self.detection.label:
            self.start, self.end = min(self.start, loser.start), max(self.end, loser.end)


@dataclass(slots=True)
class TemporalNMS:
    """The suppression state of one run of one stream. Detections must be offered in the order of their ends."""

    pending: list[PendingDetection] = field(default_factory=list)  # Oldest first.
    last: PendingDetection | None = None  # The last one released, which goes on suppressing what overlaps it.

    def offer(self, new: PendingDetection) -> None:
        if self.last and self.last.overlaps(new):
            self.last.absorb(new)
            return
        rivals = [held for held in self.pending if held.overlaps(new)]
        if winners := [rival for rival in rivals if not new.beats(rival)]:
            winners[-1].absorb(new)
            return
        for rival in rivals:
            new.absorb(rival)
        self.pending = [held for held in self.pending if held not in rivals and not _is_wind_up(held, new)] + [new]

    def release(self, watermark: float) -> list[TemporalDetection]:
        """The detections that are final, given that none offered from now on will end before `watermark`."""
        released = []
        while self.pending and self.pending[0].due < watermark:
            held = self.pending.pop(0)
            if not (self.last and _is_follow_through(held, self.last)):
                released.append(held.detection)
                self.last = held
        return released


def _is_wind_up(part: PendingDetection, whole: PendingDetection) -> bool:
    """Whether `part` is a spare swing that came just before the swings that were matched."""
    return whole.contains(part) and whole.start < part.end + NMS.follow_through_s


def _is_follow_through(held: PendingDetection, last: PendingDetection) -> bool:
    """Whether `held` is only the hand's way back from the last movement, or one swing too many."""
    is_incidental = held.detection.label in last.returns or held.detection.label in last.parts
    return last.overlaps(held) or (is_incidental and held.start < last.end + NMS.follow_through_s)
