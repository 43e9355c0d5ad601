"""Data augmentation for training: temporal crops of a clip's movement, and their flipped and time-reversed copies.

A window of a live stream seldom lines up exactly with an action, so the model also learns parts of each example.
Flips and reversal are applied to the features, so that no optical flow is computed again.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, Self

from kinestream.arrays import Float32Array
from kinestream.stages.matcher import cuboids
from kinestream.stages.matcher.codebook import Codebook
from kinestream.stages.matcher.cuboids import BlockGrid
from kinestream.stages.matcher.feature_sequence import FeatureSequence, Span

# Each crop's start and end as shares of the movement, and its regression target, which is lower for a shorter crop.
# A large library uses only the first few.
CROPS = (
    (0.0, 1.0, 1.0),
    (0.0, 0.75, 0.9),
    (0.25, 1.0, 0.9),
    (0.12, 0.88, 1.0),
    (0.0, 0.5, 0.7),
    (0.5, 1.0, 0.7),
    (0.25, 0.75, 0.7),
)


class TrainingClip(NamedTuple):
    label: str
    example: str  # The id of its example in the library. It is empty for a synthetic negative.
    sequence: FeatureSequence


class TemporalCrops(NamedTuple):
    """The crops of one movement in a training clip. The first crop is the whole movement."""

    clip: TrainingClip
    spans: list[Span]
    targets: list[float]
    descriptors: list[Float32Array]  # The recurrence descriptors of each span.

    @classmethod
    def cut(cls, clip: TrainingClip, movement: Span, max_crops: int) -> Self:
        length = movement.last - movement.first
        targets: dict[Span, float] = {}
        for start, end, target in CROPS[:max_crops]:
            span = Span(movement.first + round(start * length), movement.first + round(end * length))
            if trimmed := clip.sequence.trimmed(span):
                targets.setdefault(trimmed, target)
        return cls(clip, list(targets), list(targets.values()), clip.sequence.recurrence_descriptors(list(targets)))

    @property
    def whole(self) -> Span:
        return self.spans[0]

    def time_reversed(self) -> "TemporalCrops":
        sequence = self.clip.sequence.time_reversed(self.whole)
        return TemporalCrops.cut(self.clip._replace(sequence=sequence), Span(0, len(sequence.t) - 1), len(self.spans))

    def vectors(self, codebook: Codebook, *flip_axes: int) -> Float32Array:
        """(spans, size). A flip changes only the cuboids, because it leaves the distances between frames alone."""
        sequence = self.clip.sequence
        frame_code = partial(codebook.frame_code, sequence.t, flipped_grids(sequence, self.whole, flip_axes))
        return codebook.vectors(sequence.t, self.spans, self.descriptors, frame_code)


def flipped_grids(sequence: FeatureSequence, span: Span, axes: Sequence[int]) -> list[BlockGrid]:
    """All the sequence's grids. To save time, only those that the span's cuboids can read are flipped."""
    grids = sequence.grids.copy()
    for i, axis in product(range(max(span.first - cuboids.TUNING.max_lag_frames, 0), span.last + 1), axes):
        grids[i] = grids[i].flipped(axis)
    return grids
