"""Non-Euclidean relational fuzzy c-means (NERF c-means, by Hathaway and Bezdek).

It clusters items from their pairwise dissimilarities alone, which need not be Euclidean distances. The vocabulary uses
it to find visual words.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats


@dataclass(frozen=True)
class CMeansTuning:
    fuzziness: float = 1.2  # At the textbook value of 2, all clusters of high-dimensional data drift to one center.
    max_iterations: int = 40  # It stops after this many, even if it has not converged.
    tolerance: float = 1e-3  # It has converged when no membership changes by this much.


TUNING = CMeansTuning()


class FuzzyClusters(NamedTuple):
    memberships: Floats  # (clusters, items). Each column sums to 1.
    beta: float  # The β-spread: what had to be added to the dissimilarities so that no distance is negative.
    xie_beni: float  # The Xie-Beni index: the distance within clusters over the least between two. Lower is better.


def relational_c_means(squares: Floats, clusters: int, m: float = TUNING.fuzziness) -> FuzzyClusters:
    """Clusters items by the matrix R of their squared dissimilarities, starting from medoids that lie far apart.

    Each iteration updates the centers v, the distances d and the memberships u, for cluster i and item k:

        v_i = u_i^m / Σ u_i^m
        d_ik = (R_β v_i)_k − ½ v_iᵀ R_β v_i, where R_β = R + β(11ᵀ − I)
        u_ik ∝ d_ik^(−1/(m−1))

    >>> points = np.array([0, 1, 2, 10, 11])
    >>> relational_c_means((points[:, None] - points) ** 2.0, 2).memberships.round()
    array([[1., 1., 1., 0., 0.],
           [0., 0., 0., 1., 1.]])
    """
    memberships, beta = _memberships(squares[_medoids(squares, clusters)], m), 0.0
    for _ in range(TUNING.max_iterations):
        centers = memberships**m + 1e-300
        centers /= centers.sum(axis=1, keepdims=True)
        mean_squares = centers @ squares  # R v_i
        scatters = (mean_squares * centers).sum(axis=1, keepdims=True) / 2  # ½ v_iᵀ R v_i
        gaps = (centers**2).sum(axis=1, keepdims=True) - 2 * centers + 1  # ‖v_i − e_k‖². β adds half of it to d_ik.
        beta = max(beta, float((-2 * (mean_squares - scatters) / gaps.clip(1e-12)).max()))
        distances = mean_squares - scatters + beta * gaps / 2
        before, memberships = memberships, _memberships(distances, m)
        if np.abs(memberships - before).max() < TUNING.tolerance:
            break
    between = (mean_squares @ centers.T - scatters - scatters.T)[~np.eye(len(centers), dtype=bool)]
    within = (memberships**m * distances).sum() / len(squares)
    return FuzzyClusters(memberships, beta, float(within / max(between.min(initial=np.inf), 1e-12)))


def _memberships(distances: Floats, m: float) -> Floats:
    distances = distances.clip(1e-12)
    closeness = (distances.min(axis=0) / distances) ** (1 / (m - 1))
    return np.asarray(closeness / closeness.sum(axis=0), np.float64)


def _medoids(squares: Floats, count: int) -> list[int]:
    """Farthest-first traversal from the most central item. It stops early if only copies of those chosen are left."""
    chosen = [int(squares.sum(axis=1).argmin())]
    while len(chosen) < count and (nearest := squares[chosen].min(axis=0)).max() > 0:
        chosen.append(int(nearest.argmax()))
    return chosen
