"""Turns a span of a film into one vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinestream.arrays import Float32Array, Floats
from kinestream.stages.matcher.cuboids import Patches, cuboids
from kinestream.stages.matcher.films import Span
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.mixtures import Mixture, Projection
from kinestream.stages.matcher.recurrence import POSITIONS
from kinestream.stages.matcher.words import Vocabulary

DIMENSIONS, GAUSSIANS = 32, 24  # for each kind of cuboid
SLICES = 4  # of time, over which recurrence descriptors are averaged
WORDS_SHARE = 0.4  # of the recurrence plots' part of a vector; the slices have the rest

_PROGRESS = (np.arange(POSITIONS) + 0.5) / POSITIONS
_SLICING = np.exp(-0.5 * ((_PROGRESS * SLICES - np.arange(SLICES)[:, None] - 0.5) / 0.6) ** 2).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Codebook:
    method: Method
    vocabulary: Vocabulary
    usual_slices: Float32Array
    motion: list[tuple[Projection, Mixture]]  # for each kind of cuboid, if the method has them

    @classmethod
    def learn(
        cls, method: Method, vocabulary: Vocabulary, described: Sequence[Float32Array], samples: list[Float32Array]
    ) -> Self:
        """`described` holds some spans' recurrence descriptors, and `samples` some cuboids of each kind."""
        projections = [Projection.fit(kind, DIMENSIONS) for kind in samples]
        motion = [
            (project, Mixture.fit(project(kind), GAUSSIANS)) for project, kind in zip(projections, samples, strict=True)
        ]
        return cls(method, vocabulary, np.mean([_slices(descriptors) for descriptors in described], axis=0), motion)

    def frame_code(self, t: Floats, patches: Sequence[Patches], i: int) -> Float32Array:
        """The Fisher vectors of the cuboids that end at frame i, one kind after another."""
        if not self.motion:
            return np.zeros(0, np.float32)
        found, weights = cuboids(t, patches, i, self.method.cuboids == "any roll")
        kinds = zip(self.motion, found, strict=True)
        return np.concatenate([mixture.fisher(project(kind), weights) for (project, mixture), kind in kinds])

    def plotted(self, descriptors: Float32Array) -> Float32Array:
        """A span's recurrence descriptors as a unit vector."""
        if self.method.templates_decide:
            return np.sqrt(self.vocabulary.distribution(descriptors))
        slices = _unit(_slices(descriptors) - self.usual_slices)
        return _joined(slices, _unit(_root(self.vocabulary.fisher(descriptors))), WORDS_SHARE)

    def vectors(
        self, t: Floats, spans: Sequence[Span], plotted: Sequence[Float32Array], code: Callable[[int], Float32Array]
    ) -> Float32Array:
        """(spans, size) unit vectors, for spans that overlap. `code` is asked once for each frame's code."""
        if not self.motion:
            return np.array(plotted)
        whole = Span.over(spans)
        codes = np.array([code(i) for i in range(whole.first, whole.last + 1)])
        halving = np.zeros((len(spans), 2, len(t)), np.float32)
        for halves, span in zip(halving, spans, strict=True):
            times = t[span.frames]
            late = 1 / (1 + np.exp(4 - 8 * (times - times[0]) / (times[-1] - times[0])))
            halves[:, span.frames] = 1 - late, late
        sums = (halving[:, :, whole.frames].reshape(-1, len(codes)) @ codes).reshape(
            len(spans), 2 * len(self.motion), -1
        )
        moved = _unit(_unit(_root(sums)).reshape(len(spans), -1))
        return _joined(np.array(plotted), moved, self.method.motion_share)


def _joined(first: Float32Array, second: Float32Array, second_share: float) -> Float32Array:
    return np.concatenate([(1 - second_share) ** 0.5 * first, second_share**0.5 * second], axis=-1)


def _slices(descriptors: Float32Array) -> Float32Array:
    return _unit((_SLICING @ descriptors).ravel())


def _root(values: Float32Array) -> Float32Array:
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values), np.float32)


def _unit(vectors: Float32Array) -> Float32Array:
    return np.asarray(vectors / np.sqrt((vectors**2).sum(axis=-1, keepdims=True) + np.float32(1e-12)), np.float32)
