"""Fits the network to the library's examples, by ridge regression on augmented copies and negatives.

Every random choice is seeded, so each process derives the same network from the same library and none is stored.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import block_diag, csr_array, sparray

from kinestream.arrays import Floats, Packed
from kinestream.paths.examples import trace_of
from kinestream.paths.features import extract_volleys, shape_neurons
from kinestream.paths.geometry import TINY, resample_shape
from kinestream.paths.rejection_features import LEVELS, REJECTION_FEATURES, REJECTION_NEURONS
from kinestream.paths.templates import coarse_descriptor_of
from kinestream.paths.variants import VariantCluster, templates_of
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import count_bits
from kinestream.stages.classifier.augment import STRONG, WEAK, Strength, augment
from kinestream.stages.classifier.layers import DenseLayer, Exemplars, as_words, hamming_similarities
from kinestream.stages.classifier.negatives import hard_negatives, synthetic_negatives
from kinestream.stages.classifier.network import Network
from kinestream_schemas.library import Example

VOLLEYS_PER_BLOCK = 4096  # How many are unpacked at once, which bounds memory. It must be a multiple of 8.

AnyArray = TypeVar("AnyArray", Floats, Packed)


@dataclass(frozen=True)
class Inhibition:
    """How far each rejection feature lowers a score when it is at its highest."""

    lead_in: float = 0.18
    lead_out: float = 0.24
    roughness: float = 0.25
    longest_step: float = 0.2
    pause: float = 0.5


@dataclass(frozen=True)
class NetworkTrainingTuning:
    weak_copies: int = 200  # Weakly augmented copies for each label's open-set neurons, shared among its examples.
    strong_copies: int = 300  # Strongly augmented copies for its closed-set neurons.
    min_cluster_share: float = 0.15  # Each variant cluster gets at least this share of those numbers.
    pooling_ramp: tuple[float, float] = (0.6, 0.9)  # The similarities at which clusters begin to pool, and pool fully.
    negatives: int = 900  # How many synthetic negatives are made.
    max_negative_similarity: float = 0.8  # A synthetic negative this similar to a gesture is that gesture, by chance.
    subsample_size: int = 50  # About this many of a cluster's copies are cut into negatives, and compared with them.
    open_set_ridge: float = 1200.0  # The penalty λ on the weights of the open-set head.
    closed_set_ridge: float = 3000.0  # The same for the closed-set head.
    median_score: float = 0.95  # Each open-set neuron is scaled so that the median of its own copies scores this.
    max_gain: float = 3.0  # That scaling multiplies its weights by no more than this.
    inhibition: Inhibition = Inhibition()
    line_inhibition: float = 2.0  # Any movement has straight pieces, so a line is inhibited this many times more.
    background_margin: float = 0.4  # A hard negative that scores within this of a threshold becomes an exemplar.
    max_background_similarity: float = 0.9  # Unless it is this similar to an example, whose label it would silence.
    max_background_exemplars: int = 5000  # Every candidate is compared with each of them, so this bounds the time.


TRAINING = NetworkTrainingTuning()


def train(
    clusters: list[VariantCluster], background: Sequence[Example], axes: int, threshold_of: Callable[[str], float]
) -> Network:
    """Fits a network. `clusters` are sorted by label, and all recordings have `axes` axes.

    The thresholds matter only if there is `background`, the recordings that were taught as `none`.
    """
    counts = Counter(cluster.label for cluster in clusters)
    traces = [[trace_of(example) for _, example in cluster.examples] for cluster in clusters]
    originals = [extract_volleys(own, axes) for own in traces]

    # 1. Each cluster's positives are its examples and their augmented copies.
    weak, strong, copied_traces = [], [], []
    for cluster, own in zip(clusters, originals, strict=True):
        share = max(1 / counts[cluster.label], TRAINING.min_cluster_share)
        weak_copies = _copies(cluster, share * TRAINING.weak_copies, WEAK)
        weak.append(np.concatenate([own, extract_volleys(weak_copies, axes)]))
        strong_copies = _copies(cluster, share * TRAINING.strong_copies, STRONG)
        strong.append(np.concatenate([own, extract_volleys(strong_copies, axes)]))
        copied_traces.append(_subsample(weak_copies))
    pooling = _pooling(clusters)

    # 2. The negatives are volleys that no label may answer.
    random = np.random.default_rng(0)
    synthetic = extract_volleys(synthetic_negatives(np.concatenate(copied_traces), TRAINING.negatives, random), axes)
    similarity = np.max([Exemplars(_subsample(own)).similarities(synthetic).max(axis=1) for own in weak], axis=0)
    templates = templates_of(clusters)
    hard = [hard_negatives(recording, templates) for recording in background]
    negatives = [synthetic[similarity < TRAINING.max_negative_similarity], *hard]

    # 3. The open-set head learns from both. Simple shapes have the most negatives near them, so they need gain.
    weights, bias = _ridge(weak, negatives, shape_neurons(axes), TRAINING.open_set_ridge, pooling)
    for neuron, volleys in enumerate(weak):
        median = np.median(spike_signs(volleys)[:, :-REJECTION_NEURONS] @ weights[:, neuron] + bias[neuron])
        gain = TRAINING.median_score / max(median, TRAINING.median_score / TRAINING.max_gain)
        weights[:, neuron], bias[neuron] = gain * weights[:, neuron], gain * bias[neuron]

    # 4. Its weights for the rejection neurons are fixed. Such a neuron flips its sign when it comes on, which changes
    # the potential by twice its weight. The bias cancels what these neurons add while they are all off.
    inhibition = _inhibition([float(np.mean([*map(_straightness, own)])) for own in traces])
    signs_when_off = spike_signs(originals[0])[0, -REJECTION_NEURONS:, None]
    open_set_head = DenseLayer(np.vstack([weights, signs_when_off * inhibition / 2]), bias - inhibition.sum(axis=0) / 2)

    # 5. The closed-set head learns no negatives, and ignores the rejection neurons.
    weights, bias = _ridge(strong, [], shape_neurons(axes), TRAINING.closed_set_ridge, pooling)
    closed_set_head = DenseLayer(np.pad(weights, ((0, REJECTION_NEURONS), (0, 0))), bias)

    ids = [(cluster.label, example_id) for cluster in clusters for example_id, _ in cluster.examples]
    network = Network(
        axes=axes,
        labels=list(counts),
        examples=[example_id for _, example_id in ids],
        first_examples=np.cumsum([0, *Counter(label for label, _ in ids).values()]),
        first_clusters=np.cumsum([0, *counts.values()]),
        open_set_head=open_set_head,
        closed_set_head=closed_set_head,
        exemplars=Exemplars(np.concatenate(originals)),
    )
    return _with_background_exemplars(network, hard, np.array([*map(threshold_of, counts)]))


def _inhibition(straightness: list[float]) -> Floats:
    """(rejection neurons, clusters): how far each neuron lowers each cluster's score when it comes on."""
    steps = np.repeat([getattr(TRAINING.inhibition, feature) / LEVELS for feature in REJECTION_FEATURES], LEVELS)
    return np.outer(steps, 1 + TRAINING.line_inhibition * np.array(straightness) ** 4)


def _with_background_exemplars(network: Network, hard: list[Packed], thresholds: Floats) -> Network:
    """Stores the hard negatives that still come near to firing, since one recording counts for little in a regression.

    Short recordings go first. If there are too many, the single false events that a user marked are then kept.
    """
    kept = []
    for volleys in sorted(filter(len, hard), key=len):
        potentials, similarities = network.score(volleys)
        nearly_fire = (potentials > thresholds - TRAINING.background_margin).any(axis=1)
        kept += list(volleys[nearly_fire & (similarities.max(axis=1) < TRAINING.max_background_similarity)])
    if not kept:
        return network
    return replace(network, background_exemplars=Exemplars(np.array(kept[: TRAINING.max_background_exemplars])))


def _copies(cluster: VariantCluster, count: float, strength: Strength) -> Floats:
    """About `count` augmented traces. Each example's id seeds its own, so that other examples cannot change them."""
    each = max(int(count) // len(cluster.examples), 2)
    seeded = [(trace_of(example), np.random.default_rng(int(key, 16))) for key, example in cluster.examples]
    return np.concatenate([augment(trace, each, random, strength) for trace, random in seeded])


def _pooling(clusters: list[VariantCluster]) -> sparray:
    """(clusters, clusters): the regression's targets for each cluster's positives.

    Similar clusters of one label learn each other's positives too, so that no gesture falls between two of them.
    """
    groups = (group for _, group in groupby(clusters, key=lambda cluster: cluster.label))
    leaders = [np.array([coarse_descriptor_of(trace_of(each.examples[0][1])) for each in group]) for group in groups]
    targets = [csr_array(np.interp(own @ own.T, TRAINING.pooling_ramp, (0, 1))) for own in leaders]
    return block_diag(targets, format="csr")


def _subsample(rows: AnyArray) -> AnyArray:
    return rows[:: max(len(rows) // TRAINING.subsample_size, 1)].copy()


def _ridge(
    positives: list[Packed], negatives: list[Packed], neurons: int, ridge: float, pooling: sparray
) -> tuple[Floats, Floats]:
    """Weights and bias that minimize ‖XW + b − Y‖² + λ‖W‖², where X holds the first neurons' spike signs.

    Y is a row of `pooling` for each cluster's positives, and zero for the negatives. XᵀX and XᵀY are summed as whole
    numbers, so they are exact.
    """
    volleys = np.concatenate([*positives, *negatives])[:, : neurons // 8]
    firsts = range(0, len(volleys), VOLLEYS_PER_BLOCK)
    blocks = (np.unpackbits(volleys[first : first + VOLLEYS_PER_BLOCK], axis=1) for first in firsts)
    by_neuron = as_words(np.hstack([np.packbits(np.ascontiguousarray(block.T), axis=1) for block in blocks]), 0)
    covariance = hamming_similarities(by_neuron, by_neuron, len(volleys))
    mean_sign = 2 * count_bits(by_neuron) / len(volleys) - 1
    cross = np.column_stack([spike_signs(own)[:, :neurons].sum(axis=0, dtype=np.float64) for own in positives])

    mean_target = np.array([len(own) for own in positives]) / len(volleys)
    covariance -= np.outer(mean_sign, mean_sign)
    covariance[np.diag_indices(neurons)] += ridge / len(volleys)
    factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)  # The transpose is in LAPACK's order.
    weights = cho_solve(factor, cross / len(volleys) - np.outer(mean_sign, mean_target), check_finite=False)
    return weights @ pooling, (mean_target - mean_sign @ weights) @ pooling


def _straightness(trace: Floats) -> float:
    """The distance between the ends over the length: 1 for a line, 0 for a loop."""
    points = resample_shape(trace, 16)[:, 1:]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return float(np.linalg.norm(points[-1] - points[0]) / (length + TINY))
