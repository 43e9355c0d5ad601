"""The labeler's stage: `trajectories` in, `movements` out.

It writes one record for each that it reads, with a label for every point. A whole batch is labelled in one call to the
network, because the cost of a call is far greater than the cost of a point.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from kinestream.errors import InputError
from kinestream.library.library import Library
from kinestream.paths.preprocess import STEP, Position, PreprocessState, Samples, preprocess
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream.stages.labeler.steps import StepNetwork
from kinestream_schemas.movements import START, Movements
from kinestream_schemas.trajectories import Points

PreparedRecord = tuple[str, Position, Samples]  # A stream, its previous position, and one record's points.
LOST_PLACEHOLDER = (0.0, 0.0)  # Stands in for a lost position, so that the batch can be one array.
make_movements = Movements.__pydantic_validator__.validate_python  # Twice as quick as the constructor.


class Labeler(Stage[Points, PreprocessState]):
    name = "labeler"
    uses = frozenset({"movements", "stream"})
    linger_s = 0.05
    state_type = PreprocessState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.network = StepNetwork(library.movement_table)

    def read(self, item: Item[Points, PreprocessState]) -> list[Output]:
        return self.label([self.prepare(item)])[0]

    def process(self, batch: Sequence[Item[Points, PreprocessState]]) -> list[list[Output]]:
        """Labels the whole batch at once. If that raises, it is read again record by record to find the culprit."""
        before = [(state := item.state, state.t, state.position, state.stroke) for item in batch]
        try:
            return self.label([*map(self.prepare, batch)])
        except Exception:
            for state, t, position, stroke in before:
                state.t, state.position, state.stroke = t, position, stroke
            return super().process(batch)

    def prepare(self, item: Item[Points, PreprocessState]) -> PreparedRecord | Refusal:
        stream, state = item.stream, item.state
        last, settings = state.position, self.library.settings_for(stream)
        try:
            return stream, last, preprocess(state, item.value, settings, item.received, axes=2)
        except InputError as error:
            return Refusal(str(error))

    def label(self, records: Sequence[PreparedRecord | Refusal]) -> list[list[Output]]:
        """Each record's outputs. Their points are joined, and the steps between two records are then skipped."""
        batch_positions: list[Position] = []
        for record in records:
            if type(record) is tuple:
                _, last, (_, positions, transitions) = record
                batch_positions.append(last or LOST_PLACEHOLDER)
                batch_positions += [p or LOST_PLACEHOLDER for p in positions] if any(transitions) else positions
        points = np.fromiter(chain.from_iterable(batch_positions), np.float64, 2 * len(batch_positions)).reshape(-1, 2)
        step_labels, first = self.network.label(points[1:] - points[:-1]), 0

        outputs: list[list[Output]] = []
        for record in records:
            if isinstance(record, Refusal):
                outputs.append([record])
                continue
            stream, _, (times, positions, transitions) = record
            labels = step_labels[first : first + len(transitions)]
            first += len(transitions) + 1
            fields = {"stream": stream, "t": times, "labels": labels}
            if any(transitions):
                fields |= self._relabel_breaks(labels, positions, transitions)
            outputs.append([make_movements(fields)])
        return outputs

    def _relabel_breaks(self, labels: list[str], positions: list[Position], transitions: list[int]) -> dict[str, Any]:
        """Relabels, in place, the points that no step leads to. Returns the fields that say where the path starts."""
        starts = []
        for i, transition in enumerate(transitions):
            if transition != STEP:
                labels[i] = START if positions[i] else self.network.no_move
                starts += [positions[i]] if positions[i] else []
        return {"start": starts[0] if starts else None, "restarts": starts[1:] or None}
