"""Derives the network from the library's recordings, the same way every time."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from kinestream.arrays import Floats, Integers, Packed
from kinestream.classifier.distortions import distort
from kinestream.classifier.negatives import invented, mined
from kinestream.classifier.network import Network
from kinestream.paths.doubts import DOUBT_NEURONS, DOUBTS, LEVELS
from kinestream.paths.examples import trace_of
from kinestream.paths.features import encode, shape_neurons
from kinestream.paths.outlines import outline
from kinestream.paths.templates import make_templates
from kinestream.spiking.coding import spike_signs
from kinestream.spiking.neurons import Layer
from kinestream_schemas.library import Example

COPIES = 100  # distortions for each label, shared among its examples
NEGATIVES = 600
TOO_ALIKE = 0.85  # a negative this like an example is that gesture, by chance
RIDGE = 800.0
BLOCK = 4096  # volleys unpacked at once, which bounds memory

# How far each doubt, when full, lowers a label neuron's potential.
INHIBITION = {"lead_in": 0.12, "lead_out": 0.18, "roughness": 0.25, "stride": 0.2, "pause": 0.4}
LINE_INHIBITION = 1.0  # any movement holds straight pieces, so doubt counts this much more against a line


def train(examples: Mapping[str, Example], background: Sequence[Example], axes: int) -> Network:
    """examples: by id, sorted by label. All recordings have `axes` axes."""
    counts = Counter(example.label for example in examples.values())
    first_examples = np.cumsum([0, *counts.values()])
    numbers = np.repeat(np.arange(len(counts)), list(counts.values()))
    traces = [trace_of(example) for example in examples.values()]
    originals = encode(traces, axes)
    example_cells = _example_cells(originals, axes)

    # Each example seeds its own distortions, so they do not change when another is taught.
    copies = [
        distort(trace, max(COPIES // counts[example.label], 2), np.random.default_rng(int(example_id, 16)))
        for trace, (example_id, example) in zip(traces, examples.items(), strict=True)
    ]
    distorted = np.concatenate(copies)
    positives = np.concatenate([originals, encode(list(distorted), axes)])
    targets = np.concatenate([numbers, np.repeat(numbers, [len(batch) for batch in copies])])

    templates = make_templates(list(examples.values()))
    negatives = [encode(invented(distorted, NEGATIVES, np.random.default_rng(0)), axes)]
    negatives = [batch[example_cells.potentials(spike_signs(batch)).max(axis=1) < TOO_ALIKE] for batch in negatives]
    negatives += [mined(recording, templates) for recording in background]

    weights, bias = _ridge(np.concatenate([positives, *negatives]), targets, len(counts), axes)
    straightness = np.add.reduceat([_straightness(trace) for trace in traces], first_examples[:-1])
    inhibition = np.outer(
        np.repeat([INHIBITION[doubt] / LEVELS for doubt in DOUBTS], LEVELS),
        1 + LINE_INHIBITION * (straightness / list(counts.values())) ** 4,
    )
    # A doubt neuron that comes on flips its spike from the sign that it has in a cut recording.
    undoubted = spike_signs(originals[:1])[0, -DOUBT_NEURONS:, None]
    label_neurons = Layer(np.vstack([weights, undoubted * inhibition / 2]), bias - inhibition.sum(axis=0) / 2)
    return Network(list(counts), list(examples), first_examples, label_neurons, example_cells)


def _example_cells(volleys: Packed, axes: int) -> Layer:
    """A cell for each volley, whose potential is 1 for the same shape and falls with Hamming distance."""
    weights = spike_signs(volleys).T.astype(np.float64) / shape_neurons(axes)
    weights[-DOUBT_NEURONS:] = 0
    return Layer(weights, np.zeros(len(volleys)))


def _ridge(volleys: Packed, targets: Integers, labels: int, axes: int) -> tuple[Floats, Floats]:
    """Weights and bias that minimize ‖XW + b − Y‖² + λ‖W‖² on the shape neurons' spike signs X.

    Y is one-hot for the first volleys, whose labels are `targets`, and zero for the rest. The products
    are of whole numbers, so they are exact.
    """
    neurons = shape_neurons(axes)
    wanted: NDArray[np.float32] = np.zeros((len(volleys), labels), dtype=np.float32)
    wanted[np.arange(len(targets)), targets] = 1
    gram, cross, total = np.zeros((neurons, neurons)), np.zeros((neurons, labels)), np.zeros(neurons)
    for first in range(0, len(volleys), BLOCK):
        signs = spike_signs(volleys[first : first + BLOCK, : neurons // 8])
        gram += signs.T @ signs
        cross += signs.T @ wanted[first : first + BLOCK]
        total += signs.sum(axis=0)

    mean_sign, mean_wanted = total / len(volleys), wanted.sum(axis=0, dtype=np.float64) / len(volleys)
    gram -= np.outer(total, mean_sign)
    gram[np.diag_indices(neurons)] += RIDGE
    cross -= np.outer(total, mean_wanted)
    weights = solve(gram, cross, assume_a="pos", overwrite_a=True, check_finite=False)
    return weights, mean_wanted - mean_sign @ weights


def _straightness(trace: Floats) -> float:
    """The distance between the ends over the length: 1 for a line, 0 for a loop."""
    points = outline(trace, 16)[:, 1:]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    return float(np.linalg.norm(points[-1] - points[0]) / (length + 1e-300))
