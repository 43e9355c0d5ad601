"""Derives the network from the library's recordings, the same way every time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import block_diag, csr_array, sparray

from kinestream.arrays import Floats, Packed
from kinestream.paths.doubts import DOUBT_NEURONS, DOUBTS, LEVELS
from kinestream.paths.examples import trace_of
from kinestream.paths.features import encode, shape_neurons
from kinestream.paths.outlines import TINY, outline
from kinestream.paths.templates import sketch_of
from kinestream.paths.variants import Pose, templates_of
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import count_bits
from kinestream.stages.classifier.distortions import CAREFUL, SLOPPY, Spread, distort
from kinestream.stages.classifier.layers import Cells, Layer, likenesses, words_of
from kinestream.stages.classifier.negatives import invented, mined
from kinestream.stages.classifier.network import Network
from kinestream_schemas.library import Example

COPIES = 200  # distortions for each label, shared among its examples
SLOPPY_COPIES = 300  # and those that its naming neuron learns
LEAST_SHARE = 0.15  # of those, for each pose of a label that has many
NEIGHBORS = (0.6, 0.9)  # the fits between two poses at which they begin to pool, and pool fully
NEGATIVES = 900
TOO_ALIKE, COMPARED = 0.8, 50  # an invented negative this like one of so many copies is that gesture, by chance
RIDGE, NAMING_RIDGE = 1200.0, 3000.0
TYPICAL, MAX_GAIN = 0.95, 3.0  # each label neuron is scaled so that the median of its own copies is typical
NEARLY, SAME, BACKGROUND_CELLS = 0.4, 0.9, 5000  # background that nearly fires, and is not so like an example
BLOCK = 4096  # volleys unpacked at once, which bounds memory; a multiple of 8

# How far each doubt, when full, lowers a label neuron's potential.
INHIBITION = {"lead_in": 0.18, "lead_out": 0.24, "roughness": 0.25, "stride": 0.2, "pause": 0.5}
LINE_INHIBITION = 2.0  # any movement holds straight pieces, so doubt counts this much more against a line

Rows = TypeVar("Rows", Floats, Packed)


def train(poses: list[Pose], background: Sequence[Example], axes: int, threshold_of: Callable[[str], float]) -> Network:
    """poses: sorted by label. All recordings have `axes` axes."""
    counts = Counter(pose.label for pose in poses)
    traces = [[trace_of(example) for _, example in pose.examples] for pose in poses]
    originals = [encode(own, axes) for own in traces]

    # 1. Each pose's volleys: its examples, and distortions that each example seeds for itself.
    positives, sloppy, drawn = [], [], []
    for pose, own in zip(poses, originals, strict=True):
        share = max(1 / counts[pose.label], LEAST_SHARE)
        copies = _copies(pose, share * COPIES, CAREFUL)
        positives.append(np.concatenate([own, encode(copies, axes)]))
        sloppy.append(np.concatenate([own, encode(_copies(pose, share * SLOPPY_COPIES, SLOPPY), axes)]))
        drawn.append(_some(copies))
    straightness = [np.mean([*map(_straightness, own)]) for own in traces]
    pooling = _pooling(poses)

    # 2. Volleys that no label may answer.
    made_up = encode(invented(np.concatenate(drawn), NEGATIVES, np.random.default_rng(0)), axes)
    likeness = np.max([Cells(_some(kind)).potentials(made_up).max(axis=1) for kind in positives], axis=0)
    templates = templates_of(poses)
    unmeant = [mined(recording, templates) for recording in background]
    negatives = [made_up[likeness < TOO_ALIKE], *unmeant]

    # 3. The learned synapses, from the shape neurons. Simple shapes have the most negatives near, so they need gain.
    weights, bias = _ridge(positives, negatives, shape_neurons(axes), RIDGE, pooling)
    for neuron, volleys in enumerate(positives):
        median = np.median(spike_signs(volleys)[:, :-DOUBT_NEURONS] @ weights[:, neuron] + bias[neuron])
        gain = TYPICAL / max(median, TYPICAL / MAX_GAIN)
        weights[:, neuron], bias[neuron] = gain * weights[:, neuron], gain * bias[neuron]

    # 4. The fixed synapses, from the doubt neurons. One that comes on flips the sign that it has in a cut recording.
    steps = np.repeat([INHIBITION[doubt] / LEVELS for doubt in DOUBTS], LEVELS)
    inhibition = np.outer(steps, 1 + LINE_INHIBITION * np.array(straightness) ** 4)
    undoubted = spike_signs(originals[0])[0, -DOUBT_NEURONS:, None]
    label_neurons = Layer(np.vstack([weights, undoubted * inhibition / 2]), bias - inhibition.sum(axis=0) / 2)

    # 5. The naming neurons, which learn no negatives and hear no doubts.
    weights, bias = _ridge(sloppy, [], shape_neurons(axes), NAMING_RIDGE, pooling)
    naming = Layer(np.pad(weights, ((0, DOUBT_NEURONS), (0, 0))), bias)

    ids = [(pose.label, example_id) for pose in poses for example_id, _ in pose.examples]
    network = Network(
        axes=axes,
        labels=list(counts),
        examples=[example_id for _, example_id in ids],
        first_examples=np.cumsum([0, *Counter(label for label, _ in ids).values()]),
        first_poses=np.cumsum([0, *counts.values()]),
        label_neurons=label_neurons,
        naming_neurons=naming,
        example_cells=Cells(np.concatenate(originals)),
    )
    return _with_background_cells(network, unmeant, np.array([*map(threshold_of, counts)]))


def _with_background_cells(network: Network, unmeant: list[Packed], thresholds: Floats) -> Network:
    """One recording counts for little in the regression. One that is the gesture itself must not silence its label."""
    stubborn = []
    for volleys in sorted(filter(len, unmeant), key=len):  # if there are too many, the single false events stay
        potentials, likeness = network.respond(volleys)
        nearly_fire = (potentials > thresholds - NEARLY).any(axis=1)
        stubborn += list(volleys[nearly_fire & (likeness.max(axis=1) < SAME)])
    if not stubborn:
        return network
    return replace(network, background_cells=Cells(np.array(stubborn[:BACKGROUND_CELLS])))


def _copies(pose: Pose, count: float, spread: Spread) -> Floats:
    each = max(int(count) // len(pose.examples), 2)
    return np.concatenate(
        [distort(trace_of(e), each, np.random.default_rng(int(name, 16)), spread) for name, e in pose.examples]
    )


def _pooling(poses: list[Pose]) -> sparray:
    """(poses, poses): how much each one's volleys excite the neurons of its label, so that none falls between two."""
    groups = (group for _, group in groupby(poses, key=lambda pose: pose.label))
    sketches = [np.array([sketch_of(trace_of(pose.examples[0][1])) for pose in group]) for group in groups]
    return block_diag([csr_array(np.interp(own @ own.T, NEIGHBORS, (0, 1))) for own in sketches], format="csr")


def _some(rows: Rows) -> Rows:
    return rows[:: max(len(rows) // COMPARED, 1)].copy()


def _ridge(
    positives: list[Packed], negatives: list[Packed], neurons: int, ridge: float, pooling: sparray
) -> tuple[Floats, Floats]:
    """Weights and bias that minimize ‖XW + b − Y‖² + λ‖W‖², where X holds the first neurons' spike signs.

    Y is a row of `pooling` for each pose's positives, and zero for the negatives. XᵀX and XᵀY are summed as whole
    numbers, so they are exact.
    """
    volleys = np.concatenate([*positives, *negatives])[:, : neurons // 8]
    blocks = (np.unpackbits(volleys[first : first + BLOCK], axis=1) for first in range(0, len(volleys), BLOCK))
    by_neuron = words_of(np.hstack([np.packbits(np.ascontiguousarray(block.T), axis=1) for block in blocks]), 0)
    covariance = likenesses(by_neuron, by_neuron, len(volleys))
    mean_sign = 2 * count_bits(by_neuron) / len(volleys) - 1
    cross = np.column_stack([spike_signs(own)[:, :neurons].sum(axis=0, dtype=np.float64) for own in positives])

    mean_wanted = np.array([len(own) for own in positives]) / len(volleys)
    covariance -= np.outer(mean_sign, mean_sign)
    covariance[np.diag_indices(neurons)] += ridge / len(volleys)
    factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)  # the transpose is in LAPACK's order
    weights = cho_solve(factor, cross / len(volleys) - np.outer(mean_sign, mean_wanted), check_finite=False)
    return weights @ pooling, (mean_wanted - mean_sign @ weights) @ pooling


def _straightness(trace: Floats) -> float:
    """The distance between the ends over the length: 1 for a line, 0 for a loop."""
    points = outline(trace, 16)[:, 1:]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return float(np.linalg.norm(points[-1] - points[0]) / (length + TINY))
