"""From the examples' vectors to each action's weights and template, and the rejection threshold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import inv

from kinestream.arrays import Floats, Singles

RIDGE = 0.2
# The threshold is a share of the fit that an example gets when it is left out. With few actions the share is
# larger: the weights have met little else that people do, and give all of it a fair fit.
SHARE, SHARE_IF_ALONE = 0.42, 0.38
USUAL_FIT = (0.62, 0.85)  # that fit is held within these, since few or very similar examples misjudge it
TEMPLATE_SHARE = 0.8  # where templates decide: of the examples' usual likeness to their own


class Readout(NamedTuple):
    weights: Singles  # (size, actions)
    templates: Singles
    threshold: float


def fit_readout(
    rows: Singles, learned: Singles, targets: Floats, examples: NDArray[np.str_], templates_decide: bool
) -> Readout:
    """Ridge regression of (rows, actions) targets. `learned` is each row plus its mirror image's share.

    `examples` says which example each row is from; an example's first row is a whole span.
    """
    templates = learned.T @ targets.astype(np.float32)
    templates /= np.linalg.norm(templates, axis=0)
    groups = [np.flatnonzero(examples == name) for name in np.unique(examples[targets.any(axis=1)])]
    if templates_decide:
        likeness = [rows[own[0]] @ templates[:, targets[own[0]].argmax()] for own in groups]
        return Readout(templates, templates, TEMPLATE_SHARE * float(np.median(likeness)))

    kernel = (rows @ learned.T).astype(np.float64)
    inverse = inv((kernel + kernel.T) / 2 + RIDGE * np.eye(len(rows)))
    dual = inverse @ targets
    # What is left of a group's targets when it is left out of the fit is (inverse[g, g])⁻¹ · dual[g].
    left_out = [(targets[own] - np.linalg.solve(inverse[np.ix_(own, own)], dual[own]))[0] for own in groups]
    usual = np.median([fits[targets[own[0]].argmax()] for fits, own in zip(left_out, groups, strict=True)])
    threshold = (SHARE + SHARE_IF_ALONE / targets.shape[1]) * float(np.clip(usual, *USUAL_FIT))
    return Readout(learned.T @ dual.astype(np.float32), templates, threshold)
