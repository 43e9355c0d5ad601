"""From the examples' vectors to each action's weights and template, and the rejection threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import inv, solve

from kinestream.arrays import Float32Array, Floats

RIDGE = 0.2
MIRROR = 0.8  # how much an example counts for its mirror image: less than 1, so that left can be told from right
# The threshold is a share of the fit that an example gets when it is left out. With few actions the share is
# larger: the weights have met little else that people do, and give all of it a fair fit.
SHARE, SHARE_IF_ALONE = 0.4, 0.32
USUAL_FIT = (0.62, 0.85)  # that fit is held within these, since few or very similar examples misjudge it
TEMPLATE_SHARE = 0.8  # where templates decide: of the examples' usual likeness to their own


class Rows(NamedTuple):
    seen: Float32Array  # (rows, size)
    mirrored: Float32Array
    targets: Floats  # (rows, actions)
    examples: NDArray[np.str_]  # which example each is from; an example's first row is a whole span


class Readout(NamedTuple):
    naming: Float32Array  # (size, actions)
    weights: Float32Array
    templates: Float32Array
    threshold: float


def fit_readout(rows: Rows, named: int, templates_decide: bool) -> Readout:
    """Ridge regression of the targets, in which each row stands partly for its mirror image.

    The rows after the first `named` are contrasts. They help to reject, but are so like the actions that they
    would blur the differences between those, so the weights that name an action are fitted without them.
    """
    seen, mirrored, targets, examples = rows
    learned = seen + MIRROR * mirrored
    templates = learned.T @ targets.astype(np.float32)
    templates /= np.linalg.norm(templates, axis=0)
    groups = [np.flatnonzero(examples == name) for name in np.unique(examples[targets.any(axis=1)])]
    if templates_decide:
        likeness = [seen[own[0]] @ templates[:, targets[own[0]].argmax()] for own in groups]
        return Readout(templates, templates, templates, TEMPLATE_SHARE * float(np.median(likeness)))

    # x·x′ + MIRROR·x·m′, averaged with the same for the mirror images, which makes it positive definite.
    even, odd = seen + mirrored, seen - mirrored
    kernel = (1 + MIRROR) / 4 * (even @ even.T) + (1 - MIRROR) / 4 * (odd @ odd.T)
    ridged = kernel + RIDGE * np.eye(len(seen))
    naming = learned[:named].T @ solve(ridged[:named, :named], targets[:named], assume_a="pos").astype(np.float32)
    inverse = inv(ridged)
    dual = inverse @ targets
    # What is left of a group's targets when it is left out of the fit is (inverse[g, g])⁻¹ · dual[g].
    left_out = [(targets[own] - np.linalg.solve(inverse[np.ix_(own, own)], dual[own]))[0] for own in groups]
    usual = np.median([fits[targets[own[0]].argmax()] for fits, own in zip(left_out, groups, strict=True)])
    threshold = (SHARE + SHARE_IF_ALONE / targets.shape[1]) * float(np.clip(usual, *USUAL_FIT))
    return Readout(naming, learned.T @ dual.astype(np.float32), templates, threshold)
