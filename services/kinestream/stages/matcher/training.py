"""Derives the model from the library's clips. The same clips always give the same model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kinestream.arrays import Float32Array
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.cuboids import MIRRORED, UPSIDE_DOWN, cuboids
from kinestream.stages.matcher.films import Span
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.model import Action, Model
from kinestream.stages.matcher.pieces import Lesson, Piece, flipped
from kinestream.stages.matcher.readout import Rows, fit_readout
from kinestream.stages.matcher.words import Vocabulary, some_of
from kinestream_schemas.names import BACKGROUND

MOST_ROWS = 2000  # a large library has fewer parts of each example
SAMPLED_FRAMES = 400  # whose cuboids the mixtures are fitted to
SHARED_WORDS, WORDS_OF_AN_ACTION = (8,), (4, 6, 8, 12)

CONTRASTED = 50  # pieces of actions, at most, that are also learned upside down and backward, as background
UPENDED_LIKENESS, REWOUND_LIKENESS = 0.7, 0.39  # unless they are then as like some example as this

SHORTER, LONGER = 0.4, 1.5  # how far a performance may be from the shortest and the longest example
PAUSE_FACTOR, PAUSE_MARGIN_S = 1.3, 0.35  # and its longest pause from theirs


def train(lessons: Sequence[Lesson], method: Method) -> Model | None:
    """None if no lesson shows an action."""
    spans = [(lesson, span) for lesson in lessons for span in lesson.film.spans()]
    labels = sorted({lesson.label for lesson, _ in spans} - {BACKGROUND})
    if not labels:
        return None
    parts = 1 if method.templates_decide else max(MOST_ROWS // len(spans), 1)  # a template would blur with parts
    pieces = [Piece.of(lesson, span, parts) for lesson, span in spans]
    codebook = _codebook(pieces, method)

    groups = [_rows(piece, codebook, labels) for piece in pieces]
    taught = [(piece, rows) for piece, rows in zip(pieces, groups, strict=True) if piece.lesson.label != BACKGROUND]
    named = sum(len(rows.seen) for rows in groups)
    if method.cuboids == "upright":
        groups += _contrasts(taught, codebook, len(labels))
    readout = fit_readout(Rows(*map(np.concatenate, zip(*groups, strict=True))), named, method.templates_decide)
    actions = [_action([pair for pair in taught if pair[0].lesson.label == label]) for label in labels]
    return Model(codebook, actions, *readout)


def _codebook(pieces: Sequence[Piece], method: Method) -> Codebook:
    groups: dict[str, list[Float32Array]] = defaultdict(list)
    for piece in pieces:
        groups[piece.lesson.label if method.templates_decide else ""] += piece.described
    counts = WORDS_OF_AN_ACTION if method.templates_decide else SHARED_WORDS
    vocabulary = Vocabulary.learn([np.concatenate(group) for group in groups.values()], counts)
    samples = _some_cuboids(pieces, method) if method.cuboids else []
    return Codebook.learn(method, vocabulary, [piece.described[0] for piece in pieces], samples)


def _some_cuboids(pieces: Sequence[Piece], method: Method) -> list[Float32Array]:
    """Of each kind. Every other frame is mirrored, so that the mixtures favor neither side."""
    frames = [(piece.lesson.film, i) for piece in pieces for i in range(piece.spans[0].first, piece.spans[0].last + 1)]
    found = []
    for turn, number in enumerate(some_of(len(frames), SAMPLED_FRAMES)):
        film, i = frames[number]
        patches = flipped(film, Span(i, i), [MIRRORED] if turn % 2 else [])
        found.append(cuboids(film.t, patches, i, method.cuboids == "any roll")[0])
    return [np.concatenate(kind) for kind in zip(*found, strict=True)]


def _rows(piece: Piece, codebook: Codebook, labels: list[str]) -> Rows:
    seen = piece.vectors(codebook)
    mirrored = piece.vectors(codebook, MIRRORED) if codebook.method.cuboids == "upright" else seen
    targets = np.outer(piece.fits, [piece.lesson.label == label for label in labels])
    return Rows(seen, mirrored, targets, np.full(len(seen), piece.lesson.example))


def _contrasts(taught: list[tuple[Piece, Rows]], codebook: Codebook, actions: int) -> Iterator[Rows]:
    """Background with the same actor, light and pace as an action, so that the weights follow the movement.

    Backward, sitting down is getting up, which follows it in every stream. A kick is still a kick, and is left out.
    """
    wholes = np.array([vectors[0] for _, rows in taught for vectors in (rows.seen, rows.mirrored)])
    for number in some_of(len(taught), CONTRASTED):
        piece = taught[number][0]
        for other, axes, limit in ((piece, [UPSIDE_DOWN], UPENDED_LIKENESS), (piece.rewound(), [], REWOUND_LIKENESS)):
            seen = other.vectors(codebook, *axes)
            if (wholes @ seen[0]).max() < limit:
                mirrored = other.vectors(codebook, *axes, MIRRORED)
                yield Rows(seen, mirrored, np.zeros((len(seen), actions)), np.full(len(seen), piece.lesson.example))


def _action(taught: list[tuple[Piece, Rows]]) -> Action:
    wholes = [(piece.lesson.film, piece.spans[0]) for piece, _ in taught]
    seconds = [film.seconds(span) for film, span in wholes]
    pauses = [film.seconds(film.longest_rest(span)) for film, span in wholes]
    return Action(
        taught[0][0].lesson.label,
        examples=[piece.lesson.example for piece, _ in taught],
        vectors=np.array([rows.seen[0] for _, rows in taught]),
        shortest_s=SHORTER * min(seconds),
        longest_s=LONGER * max(seconds),
        pause_s=PAUSE_FACTOR * float(np.quantile(pauses, 0.9)) + PAUSE_MARGIN_S,
    )
