"""Non-Euclidean relational fuzzy c-means (Hathaway and Bezdek): clusters from dissimilarities alone."""

from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats

FUZZINESS = 1.2  # at the textbook's 2, every cluster of high-dimensional data drifts to the same center
ROUNDS, TOLERANCE = 40, 1e-3


class Partition(NamedTuple):
    memberships: Floats  # (clusters, items); each column sums to 1
    spread: float  # β: what had to be added to the dissimilarities to keep every distance positive
    overlap: float  # Xie and Beni's index: the distance within clusters over the least between two


def nerf_c_means(squares: Floats, clusters: int, m: float = FUZZINESS) -> Partition:
    """Clusters items by their squared dissimilarities R, starting from medoids that lie far apart.

    v_i = u_i^m / Σ u_i^m;  d_ik = (R_β v_i)_k − ½ v_iᵀ R_β v_i, with R_β = R + β(11ᵀ − I);  u_ik ∝ d_ik^(−1/(m−1))

    >>> places = np.array([0, 1, 2, 10, 11])
    >>> nerf_c_means((places[:, None] - places) ** 2.0, 2).memberships.round()
    array([[1., 1., 1., 0., 0.],
           [0., 0., 0., 1., 1.]])
    """
    memberships, spread = _memberships(squares[_medoids(squares, clusters)], m), 0.0
    for _ in range(ROUNDS):
        centers = memberships**m + 1e-300
        centers /= centers.sum(axis=1, keepdims=True)
        pulls = centers @ squares
        widths = (pulls * centers).sum(axis=1, keepdims=True) / 2
        gaps = (centers**2).sum(axis=1, keepdims=True) - 2 * centers + 1  # ‖v_i − e_k‖², by which β acts
        spread = max(spread, float((-2 * (pulls - widths) / gaps.clip(1e-12)).max()))
        distances = pulls - widths + spread * gaps / 2
        before, memberships = memberships, _memberships(distances, m)
        if np.abs(memberships - before).max() < TOLERANCE:
            break
    between = (pulls @ centers.T - widths - widths.T)[~np.eye(len(centers), dtype=bool)]
    within = (memberships**m * distances).sum() / len(squares)
    return Partition(memberships, spread, float(within / max(between.min(initial=np.inf), 1e-12)))


def _memberships(distances: Floats, m: float) -> Floats:
    distances = distances.clip(1e-12)
    closeness = (distances.min(axis=0) / distances) ** (1 / (m - 1))
    return np.asarray(closeness / closeness.sum(axis=0), np.float64)


def _medoids(squares: Floats, count: int) -> list[int]:
    """The most central item, then again and again the farthest from those chosen. Fewer if the rest are copies."""
    chosen = [int(squares.sum(axis=1).argmin())]
    while len(chosen) < count and (nearest := squares[chosen].min(axis=0)).max() > 0:
        chosen.append(int(nearest.argmax()))
    return chosen
