"""Makes one event of the many overlapping candidates that the network accepts for one movement."""

from dataclasses import dataclass, field

from kinestream.classifier.kinship import Kin
from kinestream.paths.proposals import MAX_HOLD_S
from kinestream_schemas.recognitions import Recognition

HOLD_S = 0.2  # a better cut of the same gesture ends within this time
REMAINDER_SLACK = 1.5  # the rest of a longer gesture may be this much slower than its beginning
OVERLAP = 0.25  # of the shorter one: two gestures in a row may share this much
AFTERMATH_S = 0.7  # a return or a last swing starts within this time


@dataclass(frozen=True, slots=True)
class Claim:
    """An accepted candidate. It carries what it needs of the library, which may change while it waits."""

    event: Recognition
    potential: float
    due: float  # once the stream is past this time, nothing can replace it
    parts: frozenset[str]
    returns: frozenset[str]

    @property
    def label(self) -> str:
        return self.event.label

    @property
    def start(self) -> float:
        return self.event.start

    @property
    def end(self) -> float:
        return self.event.end


def hold_s(kin: Kin, duration_s: float) -> float:
    """A label that begins a longer gesture waits until that one could have ended."""
    remainder = max(kin.remainders.values(), default=0.0)
    return min(HOLD_S + REMAINDER_SLACK * remainder * duration_s, MAX_HOLD_S)


@dataclass(slots=True)
class Arbiter:
    """One run's claims. They must be offered in order of their ends."""

    held: list[Claim] = field(default_factory=list)  # none overlaps another
    last: Claim | None = None  # the last one published
    busy_until: float = 0.0  # its end, or that of the swings that went on after it

    def offer(self, claim: Claim) -> None:
        if self._continues_last(claim):
            return
        rivals = [held for held in self.held if _overlap(held.start, held.end, claim)]
        if all(_beats(claim, rival) for rival in rivals):
            self.held = [held for held in self.held if held not in rivals] + [claim]

    def release(self, until: float) -> list[Claim]:
        """The claims that no candidate ending at or after `until` can replace."""
        published = []
        while self.held and self.held[0].due < until:
            claim = self.held.pop(0)
            if not self._is_aftermath(claim):
                published.append(claim)
                self.last, self.busy_until = claim, claim.end
        return published

    def _continues_last(self, claim: Claim) -> bool:
        if self.last is None or not _overlap(self.last.start, self.busy_until, claim):
            return False
        if claim.label == self.last.label:
            self.busy_until = max(self.busy_until, claim.end)
        return True

    def _is_aftermath(self, claim: Claim) -> bool:
        """The hand's way back, or a swing too many."""
        last = self.last
        if last is None:
            return False
        soon = claim.start < self.busy_until + AFTERMATH_S
        return self._continues_last(claim) or (soon and claim.label in last.returns | last.parts)


def _overlap(start: float, end: float, claim: Claim) -> bool:
    shared = min(end, claim.end) - max(start, claim.start)
    return shared >= OVERLAP * min(end - start, claim.end - claim.start)


def _beats(claim: Claim, rival: Claim) -> bool:
    """A whole beats its part, however neatly the part was drawn. Otherwise the better fit wins."""
    if _contains(claim, rival) or _contains(rival, claim):
        return _contains(claim, rival)
    return claim.potential > rival.potential


def _contains(whole: Claim, part: Claim) -> bool:
    return part.label in whole.parts and whole.end - whole.start > 1.2 * (part.end - part.start)
