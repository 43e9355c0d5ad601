"""The steps of Fisher vector encoding: PCA, a Gaussian mixture, and the gradient of its log-likelihood.

A Fisher vector (Perronnin, Sánchez and Mensink) turns any number of local descriptors into one vector of fixed length.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from kinestream.arrays import Float32Array


@dataclass(frozen=True)
class MixtureTuning:
    iterations: int = 12  # Expectation-maximization takes this many steps by default, with no test of convergence.
    added_variance: float = 0.15  # This share of the data's variance is added to each Gaussian's, so none collapses.


TUNING = MixtureTuning()


@dataclass(frozen=True)
class PCA:
    """Principal component analysis. It half whitens: each axis is divided by the root of its standard deviation."""

    mean: Float32Array
    axes: Float32Array  # (size, dimensions)

    @classmethod
    def fit(cls, samples: Float32Array, dimensions: int) -> Self:
        mean, size = samples.mean(axis=0), samples.shape[1]
        covariance = ((samples - mean).T @ (samples - mean)).astype(np.float64) / len(samples)
        variances, axes = eigh(covariance, subset_by_index=(size - dimensions, size - 1))
        axes *= np.sign(axes.sum(axis=0))  # An eigenvector's sign is arbitrary, and differs between libraries.
        return cls(mean, (axes / variances.clip(1e-6) ** 0.25).astype(np.float32))

    def project(self, samples: Float32Array) -> Float32Array:
        return (samples - self.mean) @ self.axes


@dataclass(frozen=True)
class GaussianMixture:
    """Its Gaussians have diagonal covariance."""

    priors: Float32Array  # (gaussians,)
    means: Float32Array  # (gaussians, dimensions)
    variances: Float32Array  # (gaussians, dimensions)

    @classmethod
    def fit(
        cls, samples: Float32Array, count: int, weights: Float32Array | None = None, iterations: int = TUNING.iterations
    ) -> Self:
        """Expectation-maximization. The initial means are samples, drawn by their weights with a fixed seed."""
        weights = np.ones(len(samples), np.float32) if weights is None else weights
        # Sorting exponential draws that are divided by the weights is weighted sampling without replacement.
        draws = np.random.default_rng(0).exponential(size=len(samples)) / weights.clip(1e-12)
        starts = samples[np.argsort(draws)[np.arange(count) % len(samples)]]
        variance = samples.var(axis=0) + np.float32(1e-6)
        mixture = cls(np.full(count, 1 / count, np.float32), starts, np.tile(variance, (count, 1)))
        for _ in range(iterations):
            shares = mixture.posteriors(samples) * weights[:, None]
            masses = shares.sum(axis=0)[:, None] + np.float32(1e-3)
            means = shares.T @ samples / masses
            variances = (shares.T @ samples**2 / masses - means**2).clip(0) + TUNING.added_variance * variance
            mixture = cls(masses[:, 0] / masses.sum(), means, variances)
        return mixture

    @cached_property
    def _quadratic_form(self) -> tuple[Float32Array, Float32Array]:
        """The slopes and bias for which log(prior × density) = [x, x²] · slopes + bias, up to a constant."""
        bias = np.log(self.priors) - 0.5 * (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        return np.hstack([self.means / self.variances, -0.5 / self.variances]).T, bias

    def posteriors(self, samples: Float32Array, temperature: float = 1.0) -> Float32Array:
        """(samples, gaussians): the probability that each sample came from each Gaussian.

        A `temperature` above 1 spreads it more evenly.
        """
        slopes, bias = self._quadratic_form
        logs = (np.hstack([samples, samples**2]) @ slopes + bias) / np.float32(temperature)
        shares = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True), np.float32)

    def fisher_vector(self, samples: Float32Array, weights: Float32Array) -> Float32Array:
        """The normalized gradient of the samples' weighted log-likelihood with respect to the means and deviations.

        It is a sum over the samples, so the vectors of single frames add up to that of a window.
        """
        shares = self.posteriors(samples) * weights[:, None]
        masses, sums, squares = shares.sum(axis=0)[:, None], shares.T @ samples, shares.T @ samples**2
        first_order = sums - masses * self.means
        second_order = (squares - self.means * (sums + first_order)) / self.variances - masses
        gradient = np.hstack([first_order / np.sqrt(self.variances), second_order * np.float32(0.5**0.5)])
        return np.asarray(gradient / np.sqrt(self.priors)[:, None], np.float32).ravel()
