"""The classifier head: ridge regression from a span's vector to each action, and its rejection threshold.

Vectors are far longer than there are training samples, so the regression is solved in its dual form. That also gives
the leave-one-example-out predictions, from which the threshold is calibrated without any held-out clips.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import inv, solve

from kinestream.arrays import Float32Array, Floats


@dataclass(frozen=True)
class HeadTuning:
    ridge: float = 0.2  # The strength of the L2 regularization.
    mirror_weight: float = 0.8  # A sample's mirror image counts for less than 1, so that left can be told from right.
    threshold_share: float = 0.4  # The threshold is this share of the median leave-one-out prediction.
    # This, divided by the number of actions, is added to that share. A model of few actions has seen little else that
    # people do, and gives all of it a fair score.
    few_actions_share: float = 0.32
    # Few or very similar examples misjudge that median, so it is clipped to this range.
    median_range: tuple[float, float] = (0.62, 0.85)
    # With nearest templates, the threshold is this share of the examples' median similarity to their own template.
    template_threshold_share: float = 0.8


TUNING = HeadTuning()


class TrainingSet(NamedTuple):
    vectors: Float32Array  # (samples, size)
    mirrored: Float32Array  # (samples, size): the vectors of their mirror images.
    targets: Floats  # (samples, actions). A background sample has only zeros.
    examples: NDArray[np.str_]  # The id of each sample's example. An example's first sample is a whole movement.


class RidgeHead(NamedTuple):
    closed_set_weights: Float32Array  # (size, actions): these choose between the actions.
    open_set_weights: Float32Array  # (size, actions): these score the chosen action against all that is no action.
    templates: Float32Array  # (size, actions): each action's mean vector, scaled to length 1.
    threshold: float  # An open-set prediction below this is rejected.


def fit_head(samples: TrainingSet, closed_set_size: int, nearest_template: bool) -> RidgeHead:
    """Fits the regression, in which each sample also stands partly for its mirror image.

    The samples after the first `closed_set_size` are hard negatives. They help to reject, but are so like the actions
    that they would blur the differences between them. The closed-set weights are therefore fitted without them.
    """
    vectors, mirrored, targets, examples = samples
    augmented = vectors + TUNING.mirror_weight * mirrored
    templates = augmented.T @ targets.astype(np.float32)
    templates /= np.linalg.norm(templates, axis=0)
    folds = [np.flatnonzero(examples == example) for example in np.unique(examples[targets.any(axis=1)])]
    if nearest_template:
        similarities = [vectors[fold[0]] @ templates[:, targets[fold[0]].argmax()] for fold in folds]
        threshold = TUNING.template_threshold_share * float(np.median(similarities))
        return RidgeHead(templates, templates, templates, threshold)

    # The kernel is x·x′ + w·x·m′, where m′ is the mirror image of x′ and w is its weight. Averaging that with the same
    # for the mirror images makes it positive definite.
    even, odd = vectors + mirrored, vectors - mirrored
    gram = (1 + TUNING.mirror_weight) / 4 * (even @ even.T) + (1 - TUNING.mirror_weight) / 4 * (odd @ odd.T)
    regularized = gram + TUNING.ridge * np.eye(len(vectors))
    closed = slice(closed_set_size)
    closed_dual = solve(regularized[closed, closed], targets[closed], assume_a="pos")
    inverse = inv(regularized)
    open_dual = inverse @ targets
    return RidgeHead(
        closed_set_weights=augmented[closed].T @ closed_dual.astype(np.float32),
        open_set_weights=augmented.T @ open_dual.astype(np.float32),
        templates=templates,
        threshold=_calibrated_threshold(inverse, open_dual, targets, folds),
    )


def _calibrated_threshold(inverse: Floats, dual: Floats, targets: Floats, folds: list[NDArray[np.intp]]) -> float:
    """A share of what an example typically scores for its own action, when all its samples are left out of the fit.

    Nothing is fitted again: the residuals of a fold f that is left out are (inverse[f, f])⁻¹ · dual[f].
    """
    predictions = []
    for fold in folds:
        left_out = targets[fold] - np.linalg.solve(inverse[np.ix_(fold, fold)], dual[fold])
        predictions.append(left_out[0, targets[fold[0]].argmax()])
    share: float = TUNING.threshold_share + TUNING.few_actions_share / targets.shape[1]
    return share * float(np.clip(np.median(predictions), *TUNING.median_range))
