"""Derives the model from the library's clips. The same clips always give the same model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Singles
from kinestream.matcher.codebook import Codebook
from kinestream.matcher.cuboids import MIRRORED, REACH, UPSIDE_DOWN, Patches, cuboids
from kinestream.matcher.films import Film, Span
from kinestream.matcher.methods import Method
from kinestream.matcher.model import Action, Model
from kinestream.matcher.readout import Rows, fit_readout
from kinestream.matcher.words import Vocabulary, some_of
from kinestream_schemas.names import BACKGROUND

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
MOST_ROWS = 2000  # a large library has fewer parts of each example
CONTRASTED = 100  # pieces, at most, that are also learned upside down, as background
SYMMETRIC = 0.7  # but not one that is then as like itself as this
SAMPLED_FRAMES = 400  # whose cuboids the mixtures are fitted to
SHARED_WORDS, WORDS_OF_AN_ACTION = (8,), (4, 6, 8, 12)

SHORTER, LONGER = 0.4, 1.5  # how far a performance may be from the shortest and the longest example
PAUSE_MARGIN_S = 0.35


class Lesson(NamedTuple):
    label: str
    example: str  # its id
    film: Film


class _Piece(NamedTuple):
    """A span of a lesson, and then the parts of it."""

    lesson: Lesson
    spans: list[Span]
    fits: list[float]
    described: list[Singles]


def train(lessons: Sequence[Lesson], method: Method) -> Model | None:
    """None if no lesson shows an action."""
    spans = [(lesson, span) for lesson in lessons for span in lesson.film.spans()]
    labels = sorted({lesson.label for lesson, _ in spans} - {BACKGROUND})
    if not labels:
        return None
    parts = 1 if method.templates_decide else max(MOST_ROWS // len(spans), 1)  # a template would blur with parts
    pieces = [_piece(lesson, span, parts) for lesson, span in spans]
    codebook = _codebook(pieces, method)

    groups, taught = [], defaultdict(list)
    contrasted = set(some_of(len(pieces), CONTRASTED).tolist())
    for number, piece in enumerate(pieces):
        own, *contrasts = _groups(piece, codebook, labels, number in contrasted)
        groups += [own, *contrasts]
        taught[piece.lesson.label].append((piece, own.seen[0]))
    readout = fit_readout(Rows(*map(np.concatenate, zip(*groups, strict=True))), method.templates_decide)
    return Model(codebook, [_action(label, taught[label]) for label in labels], *readout)


def _piece(lesson: Lesson, span: Span, parts: int) -> _Piece:
    length = span.last - span.first
    fits: dict[Span, float] = {}
    for start, end, fit in PARTS[:parts]:
        if part := lesson.film.trimmed(Span(span.first + round(start * length), span.first + round(end * length))):
            fits.setdefault(part, fit)
    return _Piece(lesson, list(fits), list(fits.values()), lesson.film.descriptors(list(fits)))


def _codebook(pieces: Sequence[_Piece], method: Method) -> Codebook:
    groups: dict[str, list[Singles]] = defaultdict(list)
    for piece in pieces:
        groups[piece.lesson.label if method.templates_decide else ""] += piece.described
    counts = WORDS_OF_AN_ACTION if method.templates_decide else SHARED_WORDS
    vocabulary = Vocabulary.learn([np.concatenate(group) for group in groups.values()], counts)
    samples = _some_cuboids(pieces, method) if method.cuboids else []
    return Codebook.learn(method, vocabulary, [piece.described[0] for piece in pieces], samples)


def _some_cuboids(pieces: Sequence[_Piece], method: Method) -> list[Singles]:
    """Of each kind. Every other frame is mirrored, so that the mixtures favor neither side."""
    frames = [(piece.lesson.film, i) for piece in pieces for i in range(piece.spans[0].first, piece.spans[0].last + 1)]
    found = []
    for turn, number in enumerate(some_of(len(frames), SAMPLED_FRAMES)):
        film, i = frames[number]
        patches = _flipped(film, Span(i, i), [MIRRORED] if turn % 2 else [])
        found.append(cuboids(film.t, patches, i, method.cuboids == "any roll")[0])
    return [np.concatenate(kind) for kind in zip(*found, strict=True)]


def _groups(piece: _Piece, codebook: Codebook, labels: list[str], contrast: bool) -> Iterator[Rows]:
    """The piece's own rows, and then perhaps rows that it is to be told from.

    Upside down, an action has the same actor, light and pace, yet is no action. With that to tell it from, the
    weights follow the movement and not the scene.
    """
    film, plotted = piece.lesson.film, [codebook.plotted(descriptors) for descriptors in piece.described]

    def vectors(*axes: int) -> Singles:
        code = partial(codebook.frame_code, film.t, _flipped(film, piece.spans[0], axes))
        return codebook.vectors(film.t, piece.spans, plotted, code)

    seen, targets = vectors(), np.outer(piece.fits, [piece.lesson.label == label for label in labels])
    upright, examples = codebook.method.cuboids == "upright", np.full(len(seen), piece.lesson.example)
    yield Rows(seen, mirrored := vectors(MIRRORED) if upright else seen, targets, examples)
    if contrast and upright and targets.any():
        upended = vectors(UPSIDE_DOWN)
        if max(upended[0] @ seen[0], upended[0] @ mirrored[0]) < SYMMETRIC:
            yield Rows(upended, vectors(UPSIDE_DOWN, MIRRORED), 0 * targets, examples)


def _flipped(film: Film, span: Span, axes: Sequence[int]) -> list[Patches]:
    """The film's patches, of which those that the span's cuboids reach are flipped."""
    patches = film.patches.copy()
    for i, axis in product(range(max(span.first - REACH, 0), span.last + 1), axes):
        patches[i] = patches[i].flipped(axis)
    return patches


def _action(label: str, taught: list[tuple[_Piece, Singles]]) -> Action:
    wholes = [(piece.lesson.film, piece.spans[0]) for piece, _ in taught]
    seconds = [film.seconds(span) for film, span in wholes]
    pauses = [film.seconds(film.longest_rest(span)) for film, span in wholes]
    return Action(
        label,
        examples=[piece.lesson.example for piece, _ in taught],
        vectors=np.array([vector for _, vector in taught]),
        shortest_s=SHORTER * min(seconds),
        longest_s=LONGER * max(seconds),
        pause_s=1.3 * float(np.quantile(pauses, 0.9)) + PAUSE_MARGIN_S,
    )
