"""Feature encoding: turns a span of frames, of any length, into one unit vector of fixed size.

The vector has up to three parts:

- The span's recurrence descriptors, averaged in a few bins of time.
- The Fisher vector of the same descriptors under the vocabulary.
- The Fisher vectors of the span's cuboids, one for each kind of descriptor and each half of the span.

With `Method.nearest_template` it is only the square root of the histogram of visual words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinestream.arrays import Float32Array, Floats
from kinestream.stages.matcher.cuboids import BlockGrid, describe_cuboids
from kinestream.stages.matcher.feature_sequence import Span
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.mixtures import PCA, GaussianMixture
from kinestream.stages.matcher.recurrence import POSITIONS
from kinestream.stages.matcher.vocabulary import Vocabulary


@dataclass(frozen=True)
class CodebookTuning:
    cuboid_dimensions: int = 32  # PCA reduces each kind of cuboid descriptor to this many.
    cuboid_gaussians: int = 24  # The size of the mixture for each kind.
    time_bins: int = 4  # Recurrence descriptors are averaged in this many bins, which keeps their order in time.
    time_bin_sigma: float = 0.6  # Each bin is a Gaussian this many bins wide, so that neighbors overlap.
    fisher_share: float = 0.4  # The Fisher vector's share of the recurrence part. The time bins have the rest.


TUNING = CodebookTuning()

_PROGRESS = (np.arange(POSITIONS) + 0.5) / POSITIONS
_FROM_BIN_CENTERS = _PROGRESS * TUNING.time_bins - np.arange(TUNING.time_bins)[:, None] - 0.5
_BIN_WEIGHTS = np.exp(-0.5 * (_FROM_BIN_CENTERS / TUNING.time_bin_sigma) ** 2).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Codebook:
    """All that encoding learns from the training clips."""

    method: Method
    vocabulary: Vocabulary
    mean_time_bins: Float32Array  # The mean over the training spans, which is subtracted from each span's.
    cuboid_models: list[tuple[PCA, GaussianMixture]]  # One for each kind of cuboid descriptor that the method has.

    @classmethod
    def fit(
        cls, method: Method, vocabulary: Vocabulary, descriptors: Sequence[Float32Array], cuboids: list[Float32Array]
    ) -> Self:
        """`descriptors` has the recurrence descriptors of each training span, and `cuboids` a sample of each kind."""
        cuboid_models = []
        for samples in cuboids:
            pca = PCA.fit(samples, TUNING.cuboid_dimensions)
            cuboid_models.append((pca, GaussianMixture.fit(pca.project(samples), TUNING.cuboid_gaussians)))
        return cls(method, vocabulary, np.mean([_time_bins(span) for span in descriptors], axis=0), cuboid_models)

    def frame_code(self, t: Floats, grids: Sequence[BlockGrid], i: int) -> Float32Array:
        """The Fisher vectors of the cuboids that end at frame `i`, one kind after another."""
        cuboids, weights = describe_cuboids(t, grids, i, self.method.cuboids == "any roll")
        kinds = zip(self.cuboid_models, cuboids, strict=True)
        return np.concatenate([mixture.fisher_vector(pca.project(kind), weights) for (pca, mixture), kind in kinds])

    def vectors(
        self,
        t: Floats,
        spans: Sequence[Span],
        descriptors: Sequence[Float32Array],
        frame_code: Callable[[int], Float32Array],
    ) -> Float32Array:
        """(spans, size): a unit vector for each of some overlapping spans, given their recurrence descriptors.

        `frame_code` is called once with the index of each frame that they cover, so that the caller can cache it.
        """
        recurrence_part = np.array([self._recurrence_vector(span) for span in descriptors])
        if not self.cuboid_models:
            return recurrence_part
        whole = Span.covering(spans)
        codes = np.array([frame_code(i) for i in range(whole.first, whole.last + 1)])
        # A sigmoid divides each frame's code between the first and the second half of a span.
        half_weights = np.zeros((len(spans), 2, len(t)), np.float32)
        for halves, span in zip(half_weights, spans, strict=True):
            times = t[span.frames]
            late = 1 / (1 + np.exp(4 - 8 * (times - times[0]) / (times[-1] - times[0])))
            halves[:, span.frames] = 1 - late, late
        sums = half_weights[:, :, whole.frames].reshape(-1, len(codes)) @ codes
        by_half_and_kind = _normalized(_signed_sqrt(sums.reshape(len(spans), 2 * len(self.cuboid_models), -1)))
        cuboid_part = _normalized(by_half_and_kind.reshape(len(spans), -1))
        return _concatenated(recurrence_part, cuboid_part, self.method.cuboid_share)

    def _recurrence_vector(self, descriptors: Float32Array) -> Float32Array:
        if self.method.nearest_template:
            return np.sqrt(self.vocabulary.histogram(descriptors))
        time_bins = _normalized(_time_bins(descriptors) - self.mean_time_bins)
        fisher = _normalized(_signed_sqrt(self.vocabulary.fisher_vector(descriptors)))
        return _concatenated(time_bins, fisher, TUNING.fisher_share)


def _concatenated(first: Float32Array, second: Float32Array, second_share: float) -> Float32Array:
    """Joins two unit vectors into one. `second_share` is the second one's weight in a dot product."""
    return np.concatenate([(1 - second_share) ** 0.5 * first, second_share**0.5 * second], axis=-1)


def _time_bins(descriptors: Float32Array) -> Float32Array:
    return _normalized((_BIN_WEIGHTS @ descriptors).ravel())


def _signed_sqrt(values: Float32Array) -> Float32Array:
    """Power normalization, which keeps a few large components from dominating a Fisher vector."""
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values), np.float32)


def _normalized(vectors: Float32Array) -> Float32Array:
    return np.asarray(vectors / np.sqrt((vectors**2).sum(axis=-1, keepdims=True) + np.float32(1e-12)), np.float32)
