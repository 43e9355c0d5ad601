"""Reviews a library's gestures, for `library check`.

It finds examples that are outliers within their label, pairs of labels that will be confused, and labels that fire on
the recordings that were taught as `none`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kinestream.library.library import Library
from kinestream.paths.examples import trace_of
from kinestream.paths.features import extract_volleys
from kinestream.paths.trajectory import Trajectory
from kinestream.paths.variants import VariantCluster, cluster_variants
from kinestream.stages.classifier.augment import augment
from kinestream.stages.classifier.layers import Exemplars
from kinestream_schemas.library import Example
from kinestream_schemas.names import BACKGROUND
from kinestream_schemas.recognitions import Recognition


@dataclass(frozen=True)
class ReviewTuning:
    copies: int = 24  # Augmented copies of each example, so that another order of strokes does not look different.
    max_copies: int = 240  # The most copies for one label.
    outlier_similarity: float = 0.66  # An example that is less similar than this to the rest of its label is reported,
    consistent_similarity: float = 0.74  # provided that the median for the label's examples is above this.
    confused_similarity: float = 0.86  # The median similarity of one label's examples to another that is reported.


REVIEW = ReviewTuning()


class Finding(NamedTuple):
    kind: Literal["unlike", "confused", "background"]
    labels: tuple[str, ...]
    text: str


def review_library(library: Library, recognize: Callable[[Trajectory], Sequence[Recognition]]) -> Iterator[Finding]:
    """Every finding. `recognize` must return a recording's events without applying any stream settings."""
    for axes, examples in library.gestures().items():
        yield from review(examples, cluster_variants(examples, library.label_settings), axes)
        for background in library.background(axes):
            path = Trajectory(**background.model_dump(include={"t", "x", "y", "z", "stroke"}))
            yield from fires_on_background(background, recognize(path))


def review(examples: Mapping[str, Example], clusters: Sequence[VariantCluster], axes: int) -> Iterator[Finding]:
    """Finds outliers and confusable labels. `examples` are by id, and sorted by label."""
    ids, labels = list(examples), np.array([example.label for example in examples.values()])
    names = list(dict.fromkeys(labels.tolist()))
    volleys = extract_volleys([trace_of(example) for example in examples.values()], axes)
    # Leave-one-out: each example's similarity to each label, not counting its own copies.
    similarity = np.full((len(ids), len(names)), -1.0)
    for number, label in enumerate(names):
        variants = [variant for cluster in clusters if cluster.label == label for variant in cluster.examples]
        count, random = min(REVIEW.copies, REVIEW.max_copies // len(variants)), np.random.default_rng(0)
        copies = [[trace := trace_of(v), *(augment(trace, count, random) if count else ())] for _, v in variants]
        to_copies = Exemplars(extract_volleys([copy for group in copies for copy in group], axes)).similarities(volleys)
        sources = np.repeat([name for name, _ in variants], count + 1)
        similarity[:, number] = np.where(np.array(ids)[:, None] == sources, -1, to_copies).max(axis=1)

    for number, label in enumerate(names):
        rows = np.flatnonzero(labels == label)
        own = similarity[rows, number]
        is_consistent = len(rows) > 2 and np.median(own) > REVIEW.consistent_similarity
        for row in rows[own < REVIEW.outlier_similarity] if is_consistent else ():
            named = examples[ids[row]].name or ids[row]
            text = f"the example {named!r} is unlike the others of {label!r}; to drop it, `library forget {ids[row]}`"
            yield Finding("unlike", (label,), text)

    usual = np.array([np.median(similarity[labels == label], axis=0) for label in names])
    for first, second in np.argwhere(np.triu(np.maximum(usual, usual.T) > REVIEW.confused_similarity, 1)):
        pair = names[first], names[second]
        yield Finding("confused", pair, f"{pair[0]!r} and {pair[1]!r} are so alike that they will be confused")


def fires_on_background(background: Example, events: Sequence[Recognition]) -> Iterator[Finding]:
    """Reports the events in a `none` recording. They fire although the network was trained not to answer it."""
    for label in sorted({event.label for event in events}):
        starts = [event.start for event in events if event.label == label]
        where = f"{background.name or 'a recording'!r}, at {', '.join(f'{start:.1f}' for start in starts[:3])} s"
        text = f"{label!r} still fires on `none` ({where}); give it a more distinctive shape, or a higher threshold"
        yield Finding("background", (label, BACKGROUND), text)
