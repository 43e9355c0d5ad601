"""A run of frames as the matcher saw them, and the stretches of it that hold movement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinestream.arrays import Float32Array, Floats, ImageArray, Integers
from kinestream.stages.matcher import recurrence
from kinestream.stages.matcher.cuboids import Patches
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.watching import Moment, Sight, Watch

LEAST_ENERGY = 2.0  # below this a frame is at rest
REST_SHARE = 0.1  # and so is one with less than this share of its stretch's most
LEAST_FRAMES = 4  # that move, in an action
LONGEST_SPAN_S = 7.0  # a longer action is judged piece by piece
BREAK_S = 0.5  # and is cut at a rest this long, if it has one


class Span(NamedTuple):
    """Frames first..last of a film."""

    first: int
    last: int

    @classmethod
    def over(cls, spans: Sequence["Span"]) -> "Span":
        return cls(min(span.first for span in spans), max(span.last for span in spans))

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)


@dataclass(frozen=True, eq=False)
class Film:
    t: Floats
    sights: list[Sight]

    @classmethod
    def of(cls, moments: Sequence[Moment]) -> Self:
        return cls(np.array([moment.t for moment in moments]), [moment.sight for moment in moments])

    @classmethod
    def watched(cls, shots: Iterable[tuple[float, ImageArray]], method: Method, zoom: float = 1.0) -> Self:
        """Of gray pictures that are already thinned."""
        watch = Watch()
        return cls.of([watch.look(t, picture, method, zoom=zoom) for t, picture in shots])

    @cached_property
    def energy(self) -> Floats:
        return np.array([sight.energy for sight in self.sights])

    @cached_property
    def patches(self) -> list[Patches]:
        return [sight.patches for sight in self.sights]

    def seconds(self, span: Span) -> float:
        return float(self.t[span.last] - self.t[span.first])

    def trimmed(self, span: Span) -> Span | None:
        """Without the rest at either end. None if too little moves."""
        moving = self.moving(span)
        return Span(int(moving[0]), int(moving[-1])) if len(moving) >= LEAST_FRAMES else None

    def longest_rest(self, span: Span) -> Span:
        """The two moving frames of a trimmed span that have the most time between them."""
        moving = self.moving(span)
        before = int(np.diff(self.t[moving]).argmax())
        return Span(int(moving[before]), int(moving[before + 1]))

    def spans(self) -> list[Span]:
        """All the movement, in trimmed pieces that are each short enough to be judged at once."""
        found, waiting = [], [Span(0, len(self.t) - 1)]
        while waiting:
            if (span := self.trimmed(waiting.pop())) and self.seconds(span) <= LONGEST_SPAN_S:
                found.append(span)
            elif span:
                if self.seconds(cut := self.longest_rest(span)) < BREAK_S:
                    cut = Span(middle := (span.first + span.last) // 2, middle + 1)
                waiting += Span(cut.last, span.last), Span(span.first, cut.first)
        return found

    def rewound(self, span: Span) -> "Film":
        """That span alone, run backward."""
        sights = [Sight(sight.energy, sight.traits, sight.patches.rewound()) for sight in self.sights[span.frames]]
        return Film(-self.t[span.frames][::-1], sights[::-1])

    def plots(self, span: Span) -> Float32Array:
        """(plots, frames, frames): a recurrence plot for each trait."""
        traits = zip(*(sight.traits for sight in self.sights[span.frames]), strict=True)
        return np.array([recurrence.recurrence_matrix(trait) for trait in traits], np.float32)

    def descriptors(self, spans: Sequence[Span]) -> list[Float32Array]:
        """The recurrence descriptors of spans that overlap, from the one set of plots that covers them all."""
        plots = self.plots(whole := Span.over(spans))
        parts = [Span(span.first - whole.first, span.last - whole.first).frames for span in spans]
        return [
            recurrence.descriptors(recurrence.resampled(plots[:, part, part], self.t[span.frames]))
            for span, part in zip(spans, parts, strict=True)
        ]

    def moving(self, span: Span) -> Integers:
        """Its frames that are not at rest."""
        energy = self.energy[span.frames]
        return span.first + np.flatnonzero(energy > max(LEAST_ENERGY, REST_SHARE * energy.max(initial=0)))
