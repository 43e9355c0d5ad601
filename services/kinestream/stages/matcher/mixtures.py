"""Gaussian mixtures with diagonal covariance, and Fisher vectors (Perronnin, Sánchez and Mensink)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from kinestream.arrays import Float32Array

ROUNDS = 12
VARIANCE_FLOOR = 0.15  # of the data's own, added to every Gaussian's


@dataclass(frozen=True)
class Projection:
    """Principal components, half whitened."""

    mean: Float32Array
    axes: Float32Array  # (size, dimensions)

    @classmethod
    def fit(cls, samples: Float32Array, dimensions: int) -> Self:
        mean, size = samples.mean(axis=0), samples.shape[1]
        scatter = ((samples - mean).T @ (samples - mean)).astype(np.float64) / len(samples)
        variances, axes = eigh(scatter, subset_by_index=(size - dimensions, size - 1))
        axes *= np.sign(axes.sum(axis=0))  # either sign is an answer, and libraries differ
        return cls(mean, (axes / variances.clip(1e-6) ** 0.25).astype(np.float32))

    def __call__(self, samples: Float32Array) -> Float32Array:
        return (samples - self.mean) @ self.axes


@dataclass(frozen=True)
class Mixture:
    priors: Float32Array  # (gaussians,)
    means: Float32Array  # (gaussians, dimensions)
    variances: Float32Array

    @classmethod
    def fit(cls, samples: Float32Array, count: int, weights: Float32Array | None = None, rounds: int = ROUNDS) -> Self:
        """Expectation-maximization, from samples drawn by their weights with a fixed seed."""
        weights = np.ones(len(samples), np.float32) if weights is None else weights
        draws = np.random.default_rng(0).exponential(size=len(samples)) / weights.clip(1e-12)
        starts = samples[np.argsort(draws)[np.arange(count) % len(samples)]]
        variance = samples.var(axis=0) + np.float32(1e-6)
        mixture = cls(np.full(count, 1 / count, np.float32), starts, np.tile(variance, (count, 1)))
        for _ in range(rounds):
            shares = mixture.posteriors(samples) * weights[:, None]
            masses = shares.sum(axis=0)[:, None] + np.float32(1e-3)
            means = shares.T @ samples / masses
            variances = (shares.T @ samples**2 / masses - means**2).clip(0) + VARIANCE_FLOOR * variance
            mixture = cls(masses[:, 0] / masses.sum(), means, variances)
        return mixture

    @cached_property
    def _quadratic(self) -> tuple[Float32Array, Float32Array]:
        """log(prior × density), but for a constant, is [x, x²] times the first plus the second."""
        bias = np.log(self.priors) - 0.5 * (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        return np.hstack([self.means / self.variances, -0.5 / self.variances]).T, bias

    def posteriors(self, samples: Float32Array, temperature: float = 1.0) -> Float32Array:
        """(samples, gaussians): each one's share of each sample."""
        slopes, bias = self._quadratic
        logs = (np.hstack([samples, samples**2]) @ slopes + bias) / np.float32(temperature)
        shares = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True), np.float32)

    def fisher(self, samples: Float32Array, weights: Float32Array) -> Float32Array:
        """The gradient of the samples' weighted log-likelihood by the means and deviations, normalized.

        It is a sum over samples, so the vectors of single frames add up to that of a window.
        """
        shares = self.posteriors(samples) * weights[:, None]
        masses, sums, squares = shares.sum(axis=0)[:, None], shares.T @ samples, shares.T @ samples**2
        shift = sums - masses * self.means
        stretch = (squares - self.means * (sums + shift)) / self.variances - masses
        gradient = np.hstack([shift / np.sqrt(self.variances), stretch * np.float32(0.5**0.5)])
        return np.asarray(gradient / np.sqrt(self.priors)[:, None], np.float32).ravel()
