"""Derives the network from the library's recordings, the same way every time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kinestream.arrays import Floats, Packed
from kinestream.classifier.distortions import distort
from kinestream.classifier.negatives import invented, mined
from kinestream.classifier.network import Network
from kinestream.paths.doubts import DOUBT_NEURONS, DOUBTS, LEVELS
from kinestream.paths.examples import trace_of
from kinestream.paths.features import encode, shape_neurons
from kinestream.paths.outlines import TINY, outline
from kinestream.paths.templates import make_templates
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import Layer
from kinestream_schemas.library import Example

COPIES = 200  # distortions for each label, shared among its examples
NEGATIVES = 900
TOO_ALIKE, COMPARED = 0.8, 50  # an invented negative this like one of so many copies is that gesture, by chance
RIDGE = 1200.0
TYPICAL, MAX_GAIN = 0.95, 3.0  # each label neuron is scaled so that the median of its own copies is typical
BLOCK = 4096  # volleys unpacked at once, which bounds memory

# How far each doubt, when full, lowers a label neuron's potential.
INHIBITION = {"lead_in": 0.15, "lead_out": 0.2, "roughness": 0.25, "stride": 0.2, "pause": 0.5}
LINE_INHIBITION = 2.0  # any movement holds straight pieces, so doubt counts this much more against a line

Rows = TypeVar("Rows", Floats, Packed)


def train(examples: Mapping[str, Example], background: Sequence[Example], axes: int) -> Network:
    """examples: by id, sorted by label. All recordings have `axes` axes."""
    counts = Counter(example.label for example in examples.values())
    first_examples = np.cumsum([0, *counts.values()])
    traces = [trace_of(example) for example in examples.values()]
    originals = encode(traces, axes)

    # 1. Each label's volleys: its examples, and distortions that each example seeds for itself.
    positives, drawn, straightness = [], [], []
    seeds = [int(example_id, 16) for example_id in examples]
    for first, count in zip(first_examples, counts.values(), strict=False):
        own = range(first, first + count)
        copies = np.concatenate(
            [distort(traces[i], max(COPIES // count, 2), np.random.default_rng(seeds[i])) for i in own]
        )
        positives.append(np.concatenate([originals[own], encode(list(copies), axes)]))
        drawn.append(_some(copies))
        straightness.append(np.mean([_straightness(traces[i]) for i in own]))

    # 2. Volleys that no label may answer.
    made_up = encode(invented(np.concatenate(drawn), NEGATIVES, np.random.default_rng(0)), axes)
    signs = spike_signs(made_up)
    likeness = np.max([_example_cells(_some(kind), axes).potentials(signs).max(axis=1) for kind in positives], axis=0)
    templates = make_templates(list(examples.values()))
    negatives = [made_up[likeness < TOO_ALIKE], *(mined(recording, templates) for recording in background)]

    # 3. The learned synapses, from the shape neurons. Simple shapes have the most negatives near, so they need gain.
    weights, bias = _ridge(positives, negatives, shape_neurons(axes))
    for label, volleys in enumerate(positives):
        median = np.median(spike_signs(volleys)[:, :-DOUBT_NEURONS] @ weights[:, label] + bias[label])
        gain = TYPICAL / max(median, TYPICAL / MAX_GAIN)
        weights[:, label], bias[label] = gain * weights[:, label], gain * bias[label]

    # 4. The fixed synapses, from the doubt neurons. One that comes on flips the sign that it has in a cut recording.
    steps = np.repeat([INHIBITION[doubt] / LEVELS for doubt in DOUBTS], LEVELS)
    inhibition = np.outer(steps, 1 + LINE_INHIBITION * np.array(straightness) ** 4)
    undoubted = spike_signs(originals[:1])[0, -DOUBT_NEURONS:, None]
    label_neurons = Layer(np.vstack([weights, undoubted * inhibition / 2]), bias - inhibition.sum(axis=0) / 2)
    return Network(list(counts), list(examples), first_examples, label_neurons, _example_cells(originals, axes))


def _some(rows: Rows) -> Rows:
    return rows[:: max(len(rows) // COMPARED, 1)].copy()


def _example_cells(volleys: Packed, axes: int) -> Layer:
    """A cell for each volley, whose potential is 1 for the same shape and falls with Hamming distance."""
    weights = spike_signs(volleys).T.astype(np.float64) / shape_neurons(axes)
    weights[-DOUBT_NEURONS:] = 0
    return Layer(weights, np.zeros(len(volleys)))


def _ridge(positives: list[Packed], negatives: list[Packed], neurons: int) -> tuple[Floats, Floats]:
    """Weights and bias that minimize ‖XW + b − Y‖² + λ‖W‖², where X holds the first neurons' spike signs.

    Y is one-hot for each label's positives, and zero for the negatives. XᵀX and XᵀY are whole numbers, so
    they are exact.
    """
    volleys = np.concatenate([*positives, *negatives])[:, : neurons // 8]
    gram, total = np.zeros((neurons, neurons)), np.zeros(neurons)
    for first in range(0, len(volleys), BLOCK):
        signs = spike_signs(volleys[first : first + BLOCK])
        gram += signs.T @ signs
        total += signs.sum(axis=0)
    cross = np.column_stack([spike_signs(own)[:, :neurons].sum(axis=0) for own in positives])

    mean_sign, mean_wanted = total / len(volleys), np.array([len(own) for own in positives]) / len(volleys)
    gram -= np.outer(total, mean_sign)
    gram[np.diag_indices(neurons)] += RIDGE
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)  # the transpose is in LAPACK's order
    weights = cho_solve(factor, cross - np.outer(total, mean_wanted), check_finite=False)
    return weights, mean_wanted - mean_sign @ weights


def _straightness(trace: Floats) -> float:
    """The distance between the ends over the length: 1 for a line, 0 for a loop."""
    points = outline(trace, 16)[:, 1:]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return float(np.linalg.norm(points[-1] - points[0]) / (length + TINY))
