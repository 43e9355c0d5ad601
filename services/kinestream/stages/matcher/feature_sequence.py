"""The features of consecutive frames, and their temporal segmentation into spans that hold movement.

A taught clip, a clip to classify and the recent past of a live stream are each a `FeatureSequence`. Frames are divided
into moving and resting by a threshold on their motion energy.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinestream.arrays import Float32Array, Floats, Integers
from kinestream.stages.matcher import recurrence
from kinestream.stages.matcher.cuboids import BlockGrid
from kinestream.stages.matcher.frame_features import FeatureExtractor, FrameFeatures, FrameRecord
from kinestream.stages.matcher.methods import Method
from kinestream.vision.pictures import decode_picture
from kinestream.vision.video import TimedFrame


@dataclass(frozen=True)
class SegmentationTuning:
    min_energy: float = 2.0  # A frame with no more motion energy than this is at rest.
    min_energy_share: float = 0.1  # So is a frame with no more than this share of the highest energy in its span.
    min_moving_frames: int = 4  # A span with fewer moving frames is not an action.
    max_span_s: float = 7.0  # A longer movement is split, and its parts are scored separately.
    min_split_rest_s: float = 0.5  # It is split at its longest rest if that lasts this long, or else in the middle.


SEGMENTATION = SegmentationTuning()


class Span(NamedTuple):
    """The frames of a sequence from index `first` to index `last`, both included."""

    first: int
    last: int

    @classmethod
    def covering(cls, spans: Sequence["Span"]) -> "Span":
        return cls(min(span.first for span in spans), max(span.last for span in spans))

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)


@dataclass(frozen=True, eq=False)
class FeatureSequence:
    t: Floats
    features: list[FrameFeatures]

    @classmethod
    def from_records(cls, frames: Sequence[FrameRecord]) -> Self:
        return cls(np.array([frame.t for frame in frames]), [frame.features for frame in frames])

    @classmethod
    def from_pictures(cls, frames: Iterable[TimedFrame], method: Method, zoom: float = 1.0) -> Self:
        """The pictures must be gray, and already thinned."""
        extractor = FeatureExtractor()
        return cls.from_records([extractor.add(t, picture, method, zoom=zoom) for t, picture in frames])

    @classmethod
    def from_jpegs(cls, times: Iterable[float], images: Iterable[bytes], method: Method, zoom: float = 1.0) -> Self:
        """The frames must be already thinned, as an example's are."""
        return cls.from_pictures(zip(times, map(decode_picture, images), strict=True), method, zoom)

    @cached_property
    def energy(self) -> Floats:
        return np.array([frame.energy for frame in self.features])

    @cached_property
    def grids(self) -> list[BlockGrid]:
        return [frame.grid for frame in self.features]

    def seconds(self, span: Span) -> float:
        return float(self.t[span.last] - self.t[span.first])

    def moving_frames(self, span: Span) -> Integers:
        """The indices of the span's frames that are not at rest."""
        energy = self.energy[span.frames]
        threshold = max(SEGMENTATION.min_energy, SEGMENTATION.min_energy_share * energy.max(initial=0))
        return span.first + np.flatnonzero(energy > threshold)

    def trimmed(self, span: Span) -> Span | None:
        """The span without the resting frames at either end, or None if too few of its frames move."""
        moving = self.moving_frames(span)
        return Span(int(moving[0]), int(moving[-1])) if len(moving) >= SEGMENTATION.min_moving_frames else None

    def longest_rest(self, span: Span) -> Span:
        """The two consecutive moving frames of a trimmed span that have the most time between them."""
        moving = self.moving_frames(span)
        before = int(np.diff(self.t[moving]).argmax())
        return Span(int(moving[before]), int(moving[before + 1]))

    def segment(self) -> list[Span]:
        """All the movement, in order, as trimmed spans that are each short enough to be scored at once."""
        found, stack = [], [Span(0, len(self.t) - 1)]
        while stack:
            if (span := self.trimmed(stack.pop())) and self.seconds(span) <= SEGMENTATION.max_span_s:
                found.append(span)
            elif span:
                if self.seconds(cut := self.longest_rest(span)) < SEGMENTATION.min_split_rest_s:
                    cut = Span(middle := (span.first + span.last) // 2, middle + 1)
                stack += Span(cut.last, span.last), Span(span.first, cut.first)
        return found

    def time_reversed(self, span: Span) -> "FeatureSequence":
        """That span alone, run backward."""
        features = [FrameFeatures(f.energy, f.descriptors, f.grid.time_reversed()) for f in self.features[span.frames]]
        return FeatureSequence(-self.t[span.frames][::-1], features[::-1])

    def recurrence_descriptors(self, spans: Sequence[Span]) -> list[Float32Array]:
        """An array for each span. The spans should overlap, because one set of plots is computed to cover them all."""
        plots = self._recurrence_plots(whole := Span.covering(spans))
        parts = [Span(span.first - whole.first, span.last - whole.first).frames for span in spans]
        return [
            recurrence.descriptors(recurrence.resampled(plots[:, part, part], self.t[span.frames]))
            for span, part in zip(spans, parts, strict=True)
        ]

    def _recurrence_plots(self, span: Span) -> Float32Array:
        """(plots, frames, frames): a plot for each of the frames' descriptors."""
        series = zip(*(frame.descriptors for frame in self.features[span.frames]), strict=True)
        return np.array([recurrence.recurrence_matrix(vectors) for vectors in series], np.float32)
