"""Trains a SECoS to label the steps between points, from a table of labelled movements.

Its inputs are steps and not positions, because a path may cross the same position in two directions.
"""

import numpy as np

from kinestream.arrays import Floats
from kinestream.stages.labeler.secos import SECoS
from kinestream_schemas.library import MovementTable
from kinestream_schemas.movements import PLAIN_LABELS

# A walk on a grid that defines the default labels: U, L, R and D for the four directions, and N for no move.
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
        inputs, labels = _training_rows(table or DEFAULT_TABLE)
        listed = (table or DEFAULT_TABLE).labels
        if table:
            default_inputs, default_labels = _training_rows(DEFAULT_TABLE)
            covering = SECoS().fit(inputs, np.ones((len(inputs), 1)))
            uncovered = covering.activations(default_inputs).max(axis=1) < covering.sensitivity
            inputs = np.vstack([inputs, default_inputs[uncovered]])
            labels += [label for label, needed in zip(default_labels, uncovered, strict=True) if needed]
        self.labels = list(dict.fromkeys([*listed, *(label for label in DEFAULT_TABLE.labels if label in labels)]))
        self.secos.fit(inputs, np.array(labels)[:, None] == np.array(self.labels))
        self._node_labels = np.array(self.labels, object)[self.secos.output_weights.argmax(axis=1)]
        self.no_move = self.label(np.zeros((1, 2)))[0]

    def label(self, steps: Floats) -> list[str]:
        """Labels steps of shape (count, 2), in any unit. The label is the strongest output of the winning node."""
        labels: list[str] = self._node_labels[self.secos.activations(_inputs(steps)).argmax(axis=1)].tolist()
        return labels


def _training_rows(table: MovementTable) -> tuple[Floats, list[str]]:
    steps = np.diff([(x, y) for x, y, _ in table.rows], axis=0)
    return _inputs(steps), [label for _, _, label in table.rows[1:]]


def _inputs(steps: Floats) -> Floats:
    """The network's inputs: (step / its larger component + 1) / 2.

    They are rounded, so that an exact diagonal gets the same label in any unit.
    """
    axes = np.ascontiguousarray(steps.T)  # NumPy is quicker along long rows than along short ones.
    larger = np.abs(axes).max(axis=0, initial=np.finfo(np.float64).smallest_subnormal)
    inputs: Floats = ((axes / larger + 1) / 2).round(6).T
    return inputs
