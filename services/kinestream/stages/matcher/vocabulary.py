"""A vocabulary of visual words: clusters of the recurrence descriptors of the taught clips.

Fuzzy c-means finds the words, and each word is then modeled by a small Gaussian mixture. A span's descriptors can be
summarized as a histogram of the words, or as a Fisher vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from kinestream.arrays import Float32Array, Floats, Integers
from kinestream.stages.matcher.fuzzy_cmeans import relational_c_means
from kinestream.stages.matcher.mixtures import PCA, GaussianMixture


@dataclass(frozen=True)
class VocabularyTuning:
    dimensions: int = 32  # PCA reduces a descriptor to this many.
    gaussians_per_word: int = 2  # The size of each word's mixture.
    max_pca_samples: int = 3000  # PCA is fitted to no more descriptors than this, which bounds its time.
    max_cluster_samples: int = 600  # The same limit for clustering one group, whose time grows with the square.
    temperature: float = 2.0  # Above 1, a descriptor that lies between two words counts for both in a histogram.


TUNING = VocabularyTuning()


@dataclass(frozen=True)
class Vocabulary:
    pca: PCA
    mixture: GaussianMixture  # The Gaussians of all the words, one word after another.

    @classmethod
    def fit(cls, groups: Sequence[Float32Array], word_counts: Sequence[int]) -> Self:
        """Each group of descriptors gets words of its own. Their number is the best one of `word_counts`."""
        pooled = np.concatenate(groups)
        pca = PCA.fit(pooled[sample_indices(len(pooled), TUNING.max_pca_samples)], TUNING.dimensions)
        words = []
        for group in groups:
            samples = pca.project(group[sample_indices(len(group), TUNING.max_cluster_samples)])
            memberships = cluster_into_words(samples, word_counts).astype(np.float32)
            words += [GaussianMixture.fit(samples, TUNING.gaussians_per_word, weights) for weights in memberships]
        priors, means, variances = (
            np.concatenate(parts) for parts in zip(*((w.priors, w.means, w.variances) for w in words), strict=True)
        )
        return cls(pca, GaussianMixture(priors / len(words), means, variances))

    def histogram(self, descriptors: Float32Array) -> Float32Array:
        """(words,): the share of the descriptors that belongs to each word, by soft assignment."""
        shares = self.mixture.posteriors(self.pca.project(descriptors), TUNING.temperature).mean(axis=0)
        return np.asarray(shares.reshape(-1, TUNING.gaussians_per_word).sum(axis=1), np.float32)

    def fisher_vector(self, descriptors: Float32Array) -> Float32Array:
        """How the descriptors differ from the words that they belong to."""
        return self.mixture.fisher_vector(self.pca.project(descriptors), np.ones(len(descriptors), np.float32))


def cluster_into_words(samples: Float32Array, word_counts: Sequence[int]) -> Floats:
    """(words, samples) memberships, for whichever number of words has the lowest Xie-Beni index.

    The city-block distance keeps one large difference from dominating. It is not Euclidean, so the clustering must be
    relational.
    """
    squares = cdist(samples, samples, "cityblock") ** 2
    clusterings = (relational_c_means(squares, count) for count in word_counts)
    return min(clusterings, key=lambda clusters: clusters.xie_beni).memberships


def sample_indices(count: int, limit: int) -> Integers:
    """Up to `limit` indices below `count`, drawn with a fixed seed. A regular stride could alias with their order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])
