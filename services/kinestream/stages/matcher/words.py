"""Key words: the typical recurrence descriptors of what was taught, each with a Gaussian mixture of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from kinestream.arrays import Float32Array, Floats, Integers
from kinestream.stages.matcher.mixtures import Mixture, Projection
from kinestream.stages.matcher.nerf import nerf_c_means

DIMENSIONS = 32
GAUSSIANS = 2  # for each word
PROJECTED, CLUSTERED = 3000, 600  # descriptors at most: in all, and of each group
TEMPERATURE = 2.0  # above 1, a descriptor that lies between words counts for both


@dataclass(frozen=True)
class Vocabulary:
    projection: Projection
    mixture: Mixture  # every word's Gaussians, in order

    @classmethod
    def learn(cls, groups: Sequence[Float32Array], counts: Sequence[int]) -> Self:
        """Each group of descriptors gives words of its own: as many, of the counts, as overlap least."""
        every = np.concatenate(groups)
        projection = Projection.fit(every[some_of(len(every), PROJECTED)], DIMENSIONS)
        words = []
        for group in groups:
            samples = projection(group[some_of(len(group), CLUSTERED)])
            memberships = key_words(samples, counts).astype(np.float32)
            words += [Mixture.fit(samples, GAUSSIANS, weights) for weights in memberships]
        priors, means, variances = (
            np.concatenate(parts) for parts in zip(*((w.priors, w.means, w.variances) for w in words), strict=True)
        )
        return cls(projection, Mixture(priors / len(words), means, variances))

    def distribution(self, descriptors: Float32Array) -> Float32Array:
        """(words,): the share of the descriptors that falls to each."""
        shares = self.mixture.posteriors(self.projection(descriptors), TEMPERATURE).mean(axis=0)
        return np.asarray(shares.reshape(-1, GAUSSIANS).sum(axis=1), np.float32)

    def fisher(self, descriptors: Float32Array) -> Float32Array:
        """How the descriptors depart from the words that they fall to."""
        return self.mixture.fisher(self.projection(descriptors), np.ones(len(descriptors), np.float32))


def key_words(samples: Float32Array, counts: Sequence[int]) -> Floats:
    """(words, samples) memberships. The city-block distance is not swayed by one cell, and is not Euclidean."""
    squares = cdist(samples, samples, "cityblock") ** 2
    return min((nerf_c_means(squares, count) for count in counts), key=lambda found: found.overlap).memberships


def some_of(count: int, most: int) -> Integers:
    """No more than `most` indices. They are drawn with a fixed seed, as a stride could keep step with the order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
