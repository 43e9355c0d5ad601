"""Which labels fire by the way while another is made, found by showing the network pieces of examples."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations, groupby, islice

import numpy as np

from kinestream.arrays import Floats
from kinestream.decision.nms import LabelRelations
from kinestream.matches import GESTURE_THRESHOLD
from kinestream.paths.examples import INK, ends_meet, trace_of
from kinestream.paths.features import encode
from kinestream.paths.outlines import outline
from kinestream.stages.classifier.distortions import SEGMENTS, pieces
from kinestream.stages.classifier.network import Network
from kinestream_schemas.library import Example

# Start and end of each piece, as shares of the length.
SPANS = np.array([(a / 12, b / 12) for a, b in combinations(range(13), 2) if 2 <= b - a <= 9])
EXAMPLES_A_LABEL = 3
NEARLY_FIRES = GESTURE_THRESHOLD - 0.05


def find_kin(network: Network, examples: Iterable[Example]) -> dict[str, LabelRelations]:
    """examples: sorted by label."""
    kin: dict[str, LabelRelations] = defaultdict(LabelRelations)
    for label, group in groupby(examples, key=lambda example: example.label):
        whole = kin[label]
        for example in islice(group, EXAMPLES_A_LABEL):
            shape = outline(trace_of(example), SEGMENTS)
            cut = pieces(np.repeat(shape[None], len(SPANS), axis=0), *SPANS.T)
            for piece, part in _named(network, list(cut), other_than=label):
                start, end = SPANS[piece]
                whole.parts.add(part)
                kin[part].remainder = max(kin[part].remainder, float((1 - end) / (end - start)))
            way_back = shape[[-1, 0]]
            way_back[:, INK] = 1
            if not ends_meet(shape):  # which leaves the hand a way to come back
                whole.returns.update(name for _, name in _named(network, [way_back], other_than=label))
    return dict(kin)


def _named(network: Network, traces: list[Floats], other_than: str) -> list[tuple[int, str]]:
    """The traces that the network takes, or nearly takes, for another label."""
    potentials = network.respond(encode(traces, traces[0].shape[1] - 1)).potentials
    named = [(i, network.labels[row.argmax()]) for i, row in enumerate(potentials) if row.max() > NEARLY_FIRES]
    return [(i, label) for i, label in named if label != other_than]
