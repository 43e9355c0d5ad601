"""The spans of what was taught, with their parts and their flipped and rewound forms."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, Self

from kinestream.arrays import Float32Array
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.cuboids import REACH, Patches
from kinestream.stages.matcher.films import Film, Span

# A live window seldom fits an action exactly, so parts of each example are learned too: from, to, and their fit.
PARTS = (
    (0.0, 1.0, 1.0),
    (0.0, 0.75, 0.9),
    (0.25, 1.0, 0.9),
    (0.12, 0.88, 1.0),
    (0.0, 0.5, 0.7),
    (0.5, 1.0, 0.7),
    (0.25, 0.75, 0.7),
)


class Lesson(NamedTuple):
    label: str
    example: str  # its id
    film: Film


class Piece(NamedTuple):
    """A span of a lesson, and then parts of it."""

    lesson: Lesson
    spans: list[Span]
    fits: list[float]
    described: list[Float32Array]  # their recurrence descriptors

    @classmethod
    def of(cls, lesson: Lesson, span: Span, parts: int) -> Self:
        length = span.last - span.first
        fits: dict[Span, float] = {}
        for start, end, fit in PARTS[:parts]:
            if part := lesson.film.trimmed(Span(span.first + round(start * length), span.first + round(end * length))):
                fits.setdefault(part, fit)
        return cls(lesson, list(fits), list(fits.values()), lesson.film.descriptors(list(fits)))

    def rewound(self) -> "Piece":
        film = self.lesson.film.rewound(self.spans[0])
        return Piece.of(self.lesson._replace(film=film), Span(0, len(film.t) - 1), len(self.spans))

    def vectors(self, codebook: Codebook, *axes: int) -> Float32Array:
        """(spans, size), of the film as it is, or flipped along some axes."""
        film, plotted = self.lesson.film, [codebook.plotted(descriptors) for descriptors in self.described]
        code = partial(codebook.frame_code, film.t, flipped(film, self.spans[0], axes))
        return codebook.vectors(film.t, self.spans, plotted, code)


def flipped(film: Film, span: Span, axes: Sequence[int]) -> list[Patches]:
    """The film's patches, of which those that the span's cuboids reach are flipped."""
    patches = film.patches.copy()
    for i, axis in product(range(max(span.first - REACH, 0), span.last + 1), axes):
        patches[i] = patches[i].flipped(axis)
    return patches
