"""The labeler: `trajectories` in, `movements` out."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from kinestream.errors import InputError
from kinestream.library.contents import Library
from kinestream.paths.preprocess import STEP, Position, PreprocessState, Samples, preprocess
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream.stages.labeler.steps import StepNetwork
from kinestream_schemas.movements import START, Movements
from kinestream_schemas.trajectories import Points

Reading = tuple[str, Position, Samples]  # a stream, where it was, and what one record adds
NOWHERE = (0.0, 0.0)  # stands in for a lost position, so that the batch is one array
make_movements = Movements.__pydantic_validator__.validate_python  # twice as quick as the constructor


class Labeler(Stage[Points, PreprocessState]):
    name = "labeler"
    uses = frozenset({"movements", "stream"})
    linger_s = 0.05
    state_type = PreprocessState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.network = StepNetwork(library.movement_table)

    def read(self, item: Item[Points, PreprocessState]) -> list[Output]:
        return self.label([self.follow(item)])[0]

    def process(self, batch: Sequence[Item[Points, PreprocessState]]) -> list[list[Output]]:
        """Labels the whole batch at once. If that raises, it is read again record by record to find the culprit."""
        before = [(state := item.state, state.t, state.position, state.stroke) for item in batch]
        try:
            return self.label([*map(self.follow, batch)])
        except Exception:
            for state, t, position, stroke in before:
                state.t, state.position, state.stroke = t, position, stroke
            return super().process(batch)

    def follow(self, item: Item[Points, PreprocessState]) -> Reading | Refusal:
        stream, cursor = item.stream, item.state
        last, settings = cursor.position, self.library.settings_for(stream)
        try:
            return stream, last, preprocess(cursor, item.value, settings, item.received, axes=2)
        except InputError as error:
            return Refusal(str(error))

    def label(self, readings: Sequence[Reading | Refusal]) -> list[list[Output]]:
        """The network labels the steps of all in one call."""
        way: list[Position] = []
        for reading in readings:
            if type(reading) is tuple:
                _, last, (_, positions, links) = reading
                way.append(last or NOWHERE)
                way += [position or NOWHERE for position in positions] if any(links) else positions
        places = np.fromiter(chain.from_iterable(way), np.float64, 2 * len(way)).reshape(-1, 2)
        step_labels, first = self.network.label(places[1:] - places[:-1]), 0

        outputs: list[list[Output]] = []
        for reading in readings:
            if isinstance(reading, Refusal):
                outputs.append([reading])
                continue
            stream, _, (times, positions, links) = reading
            labels = step_labels[first : first + len(links)]
            first += len(links) + 1
            fields = {"stream": stream, "t": times, "labels": labels}
            if any(links):
                fields |= self._relabel_breaks(labels, positions, links)
            outputs.append([make_movements(fields)])
        return outputs

    def _relabel_breaks(self, labels: list[str], positions: list[Position], links: list[int]) -> dict[str, Any]:
        """Returns the fields that say where the path starts."""
        starts = []
        for i, link in enumerate(links):
            if link != STEP:
                labels[i] = START if positions[i] else self.network.no_move
                starts += [positions[i]] if positions[i] else []
        return {"start": starts[0] if starts else None, "restarts": starts[1:] or None}
