"""The sub-gesture problem: finds which labels fire incidentally while another gesture is being made.

An L contains a stroke down, and the way back from a swipe right is a swipe left. Such relations are found by showing
the network pieces of its own examples. Non-maximum suppression then uses them.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, groupby, islice

import numpy as np

from kinestream.arrays import Floats
from kinestream.decision.detection import GESTURE_THRESHOLD
from kinestream.decision.nms import LabelRelations
from kinestream.paths.examples import PEN_DOWN, ends_meet, trace_of
from kinestream.paths.features import extract_volleys
from kinestream.paths.geometry import resample_shape
from kinestream.stages.classifier.augment import AUGMENTATION, crop
from kinestream.stages.classifier.network import Network
from kinestream_schemas.library import Example

# The start and end of each piece that is tried, as shares of the length: every span of two to nine twelfths.
PIECES = np.array([(a / 12, b / 12) for a, b in combinations(range(13), 2) if 2 <= b - a <= 9])


@dataclass(frozen=True)
class SubgestureTuning:
    max_examples: int = 3  # Only this many examples of each label are cut up, which bounds the time of a fit.
    min_score: float = GESTURE_THRESHOLD - 0.05  # A piece that scores more than this fires, or nearly does.


SUBGESTURES = SubgestureTuning()


def find_relations(network: Network, examples: Iterable[Example]) -> dict[str, LabelRelations]:
    """Each label's relations to the others. `examples` must be sorted by label."""
    relations: dict[str, LabelRelations] = defaultdict(LabelRelations)
    for label, group in groupby(examples, key=lambda example: example.label):
        whole = relations[label]
        for example in islice(group, SUBGESTURES.max_examples):
            shape = resample_shape(trace_of(example), AUGMENTATION.segments)
            cut = crop(np.repeat(shape[None], len(PIECES), axis=0), *PIECES.T)
            for piece, part in _confusions(network, list(cut), other_than=label):
                start, end = PIECES[piece]
                whole.parts.add(part)
                relations[part].remainder = max(relations[part].remainder, float((1 - end) / (end - start)))
            way_back = shape[[-1, 0]]
            way_back[:, PEN_DOWN] = 1
            if not ends_meet(shape):  # After a closed shape the hand is already back at its start.
                whole.returns.update(name for _, name in _confusions(network, [way_back], other_than=label))
    return dict(relations)


def _confusions(network: Network, traces: list[Floats], other_than: str) -> list[tuple[int, str]]:
    """The index and the label of each trace that the network takes, or nearly takes, for another label."""
    potentials = network.score(extract_volleys(traces, traces[0].shape[1] - 1)).potentials
    best = [(i, network.labels[row.argmax()]) for i, row in enumerate(potentials) if row.max() > SUBGESTURES.min_score]
    return [(i, label) for i, label in best if label != other_than]
