"""Makes one event of the many overlapping candidates that the network accepts for one movement."""

from dataclasses import dataclass, field

from kinestream.paths.proposals import MAX_HOLD_S
from kinestream.stages.classifier.kinship import Kin
from kinestream_schemas.recognitions import Recognition

HOLD_S = 0.1  # a better cut of the same gesture ends within this time
UNFINISHED = 0.3  # a poor fit may be a gesture half made: it waits this × (1 − score) of its duration
REMAINDER_SLACK = 1.5  # the rest of a longer gesture may be this much slower than its beginning
OVERLAP = 0.25  # of the shorter one: two gestures in a row may share this much
WHOLE = 1.2  # a whole takes at least this many times as long as its part
AFTERMATH_S = 0.6  # a return or a spare swing comes within this time


@dataclass(slots=True)
class Claim:
    """An accepted candidate. It carries what it needs of the library, which may change while it waits."""

    event: Recognition
    potential: float
    due: float  # once the stream is past this time, nothing can replace it
    parts: frozenset[str]
    returns: frozenset[str]
    # The time that it accounts for: its own, and that of overlapping claims of its label, such as more swings.
    start: float
    end: float

    @classmethod
    def of(cls, event: Recognition, potential: float, kin: Kin) -> "Claim":
        """A label that begins a longer gesture waits until that one could have ended."""
        wait = REMAINDER_SLACK * kin.remainder + UNFINISHED * (1 - event.score)
        due = event.end + min(HOLD_S + wait * (event.end - event.start), MAX_HOLD_S)
        return cls(event, potential, due, frozenset(kin.parts), frozenset(kin.returns), event.start, event.end)

    def overlaps(self, other: "Claim") -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared >= OVERLAP * min(self.end - self.start, other.end - other.start)

    def contains(self, part: "Claim") -> bool:
        return part.event.label in self.parts and self.end - self.start > WHOLE * (part.end - part.start)

    def beats(self, rival: "Claim") -> bool:
        """A whole beats its part, however neatly the part was drawn. Otherwise the better fit wins."""
        if self.contains(rival) or rival.contains(self):
            return self.contains(rival)
        return self.potential > rival.potential

    def absorb(self, loser: "Claim") -> None:
        if loser.event.label == self.event.label:
            self.start, self.end = min(self.start, loser.start), max(self.end, loser.end)


@dataclass(slots=True)
class Arbiter:
    """One run's claims. They must be offered in order of their ends."""

    held: list[Claim] = field(default_factory=list)  # oldest first
    last: Claim | None = None  # the last one published

    def offer(self, claim: Claim) -> None:
        if self.last and self.last.overlaps(claim):
            self.last.absorb(claim)
            return
        rivals = [held for held in self.held if held.overlaps(claim)]
        if winners := [rival for rival in rivals if not claim.beats(rival)]:
            winners[-1].absorb(claim)
            return
        for rival in rivals:
            claim.absorb(rival)
        self.held = [held for held in self.held if held not in rivals and not _leads_into(held, claim)] + [claim]

    def release(self, until: float) -> list[Recognition]:
        """The events that no candidate ending at or after `until` can replace."""
        events = []
        while self.held and self.held[0].due < until:
            claim = self.held.pop(0)
            if not (self.last and _trails(claim, self.last)):
                events.append(claim.event)
                self.last = claim
        return events


def _leads_into(part: Claim, whole: Claim) -> bool:
    """A swing that came just before the ones that were matched."""
    return whole.contains(part) and whole.start < part.end + AFTERMATH_S


def _trails(claim: Claim, last: Claim) -> bool:
    """The hand's way back, or a swing too many."""
    by_the_way = claim.event.label in last.returns or claim.event.label in last.parts
    return last.overlaps(claim) or (by_the_way and claim.start < last.end + AFTERMATH_S)
