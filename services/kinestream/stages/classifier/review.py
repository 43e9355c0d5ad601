"""What a teacher should know about the examples: which stand apart, and which labels will be confused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from kinestream.library.contents import Library
from kinestream.paths.examples import trace_of
from kinestream.paths.features import encode
from kinestream.paths.trajectory import Trajectory
from kinestream.paths.variants import Pose, poses_of
from kinestream.stages.classifier.distortions import distort
from kinestream.stages.classifier.layers import Cells
from kinestream_schemas.library import Example
from kinestream_schemas.names import BACKGROUND
from kinestream_schemas.recognitions import Recognition

COPIES, MOST_COPIES = 24, 240  # of each example, so that another order of strokes is no difference; and for a label
UNLIKE, ALIKE = 0.66, 0.74  # an odd example's likeness to the others of its label, and theirs
CONFUSED = 0.86  # the usual likeness of one label's examples to another label


class Finding(NamedTuple):
    kind: Literal["unlike", "confused", "background"]
    labels: tuple[str, ...]
    text: str


def review_library(library: Library, recognize: Callable[[Trajectory], Sequence[Recognition]]) -> Iterator[Finding]:
    """`recognize` gives the events in a recording that needs no stream settings."""
    for axes, examples in library.gestures().items():
        yield from review(examples, poses_of(examples, library.label_settings), axes)
        for background in library.background(axes):
            path = Trajectory(**background.model_dump(include={"t", "x", "y", "z", "stroke"}))
            yield from fires_on_background(background, recognize(path))


def review(examples: Mapping[str, Example], poses: Sequence[Pose], axes: int) -> Iterator[Finding]:
    """examples: by id, sorted by label."""
    ids, labels = list(examples), np.array([example.label for example in examples.values()])
    names = list(dict.fromkeys(labels.tolist()))
    volleys = encode([trace_of(example) for example in examples.values()], axes)
    likeness = np.full((len(ids), len(names)), -1.0)  # of each example to each label, without itself
    for number, label in enumerate(names):
        versions = [version for pose in poses if pose.label == label for version in pose.examples]
        count, random = min(COPIES, MOST_COPIES // len(versions)), np.random.default_rng(0)
        copies = [[trace := trace_of(v), *(distort(trace, count, random) if count else ())] for _, v in versions]
        cells = Cells(encode([copy for group in copies for copy in group], axes)).potentials(volleys)
        sources = np.repeat([name for name, _ in versions], count + 1)
        likeness[:, number] = np.where(np.array(ids)[:, None] == sources, -1, cells).max(axis=1)

    for number, label in enumerate(names):
        rows = np.flatnonzero(labels == label)
        own = likeness[rows, number]
        for row in rows[own < UNLIKE] if len(rows) > 2 and np.median(own) > ALIKE else ():
            named = examples[ids[row]].name or ids[row]
            text = f"the example {named!r} is unlike the others of {label!r}; to drop it, `library forget {ids[row]}`"
            yield Finding("unlike", (label,), text)

    usual = np.array([np.median(likeness[labels == label], axis=0) for label in names])
    for first, second in np.argwhere(np.triu(np.maximum(usual, usual.T) > CONFUSED, 1)):
        pair = names[first], names[second]
        yield Finding("confused", pair, f"{pair[0]!r} and {pair[1]!r} are so alike that they will be confused")


def fires_on_background(background: Example, events: Sequence[Recognition]) -> Iterator[Finding]:
    """`events` are those of a `none` recording, which the network has already learned not to answer."""
    for label in sorted({event.label for event in events}):
        starts = [event.start for event in events if event.label == label]
        where = f"{background.name or 'a recording'!r}, at {', '.join(f'{start:.1f}' for start in starts[:3])} s"
        text = f"{label!r} still fires on `none` ({where}); give it a more distinctive shape, or a higher threshold"
        yield Finding("background", (label, BACKGROUND), text)
