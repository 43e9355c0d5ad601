"""Teaches a SECoS to label steps. Positions cannot be learned: a path may cross one in two directions."""

import numpy as np

from kinestream.arrays import Floats
from kinestream.stages.labeler.secos import SECoS
from kinestream_schemas.library import MovementTable
from kinestream_schemas.movements import PLAIN_LABELS

# The demonstration run of the movement scenario, on which the labels U, L, R, D and N are defined.
DEFAULT_TABLE = MovementTable(
    labels=list(PLAIN_LABELS),
    rows=[
        (4, 4, "N"), (4, 5, "U"), (5, 5, "R"), (5, 5, "N"), (6, 5, "R"), (6, 4, "D"),
        (6, 3, "D"), (5, 3, "L"), (5, 3, "N"), (4, 3, "L"), (3, 3, "L"), (3, 4, "U"),
        (4, 4, "R"), (3, 4, "L"), (3, 5, "U"), (3, 6, "U"), (4, 6, "R"),
    ],
)  # fmt: skip


class StepNetwork:
    """Learns a user's table, then those steps of the default table that the user's does not cover.

    >>> StepNetwork().label(np.array([[0, 250], [-0.003, 0.001], [0, 0]]))
    ['U', 'L', 'N']
    """

    def __init__(self, table: MovementTable | None = None) -> None:
        self.secos = SECoS()
        inputs, labels = _lessons(table or DEFAULT_TABLE)
        listed = (table or DEFAULT_TABLE).labels
        if table:
            default_inputs, default_labels = _lessons(DEFAULT_TABLE)
            covering = SECoS().fit(inputs, np.ones((len(inputs), 1)))
            uncovered = covering.activations(default_inputs).max(axis=1) < covering.sensitivity
            inputs = np.vstack([inputs, default_inputs[uncovered]])
            labels += [label for label, needed in zip(default_labels, uncovered, strict=True) if needed]
        self.labels = list(dict.fromkeys([*listed, *(label for label in DEFAULT_TABLE.labels if label in labels)]))
        self.secos.fit(inputs, np.array(labels)[:, None] == np.array(self.labels))
        self._node_labels = np.array(self.labels, object)[self.secos.output_weights.argmax(axis=1)]
        self.no_move = self.label(np.zeros((1, 2)))[0]

    def label(self, steps: Floats) -> list[str]:
        """steps: (count, 2), in any unit. Only the winning node answers, so its strongest output is the label."""
        labels: list[str] = self._node_labels[self.secos.activations(_inputs(steps)).argmax(axis=1)].tolist()
        return labels


def _lessons(table: MovementTable) -> tuple[Floats, list[str]]:
    steps = np.diff([(x, y) for x, y, _ in table.rows], axis=0)
    return _inputs(steps), [label for _, _, label in table.rows[1:]]


def _inputs(steps: Floats) -> Floats:
    """(step / its larger component + 1) / 2, rounded so that a diagonal falls the same way in any unit."""
    axes = np.ascontiguousarray(steps.T)  # numpy is quick along rows
    larger = np.abs(axes).max(axis=0, initial=np.finfo(np.float64).smallest_subnormal)
    inputs: Floats = ((axes / larger + 1) / 2).round(6).T
    return inputs
