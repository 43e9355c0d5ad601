"""The labeler: `trajectories` in, `movements` out."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinestream.errors import InputError
from kinestream.labeler.steps import StepNetwork
from kinestream.library.contents import Library
from kinestream.paths.following import STEP, Cursor, Fix, follow
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream_schemas.movements import START, Movements
from kinestream_schemas.topics import MOVEMENTS, TRAJECTORIES
from kinestream_schemas.trajectories import Points


class Labeler(Stage[Points, Cursor]):
    name = "labeler"
    reads = TRAJECTORIES
    writes = MOVEMENTS
    uses = frozenset({"movements", "stream"})
    state_type = Cursor

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.network = StepNetwork(library.movement_table)

    def read(self, item: Item[Points, Cursor]) -> list[Output]:
        return self.process([item])[0]

    def process(self, batch: Sequence[Item[Points, Cursor]]) -> list[list[Output]]:
        # The network labels the steps of the whole batch in one call.
        steps: list[float] = []
        readings = [self._follow(item, steps) for item in batch]
        labels = iter(self.network.label(np.array(steps).reshape(-1, 2)))
        return [
            [reading if isinstance(reading, Refusal) else self._movements(item.stream, reading, labels)]
            for item, reading in zip(batch, readings, strict=True)
        ]

    def _follow(self, item: Item[Points, Cursor], steps: list[float]) -> list[Fix] | Refusal:
        """The record's fixes. Adds x and y of each step among them to `steps`."""
        last = item.state.position
        try:
            fixes = follow(item.state, item.value, self.library.settings_for(item.stream), item.received, axes=2)
        except InputError as error:
            return Refusal(str(error))
        for _, position, link in fixes:
            if link == STEP:
                steps += (position[0] - last[0], position[1] - last[1])
            last = position
        return fixes

    def _movements(self, stream: str, fixes: list[Fix], step_labels: Iterator[str]) -> Movements:
        times, labels, starts = [t for t, _, _ in fixes], [], []
        for _, position, link in fixes:
            if link == STEP:
                labels.append(next(step_labels))
            elif position:
                labels.append(START)
                starts.append((position[0], position[1]))
            else:
                labels.append(self.network.no_move)
        start = starts[0] if starts else None
        return Movements(stream=stream, t=times, labels=labels, start=start, restarts=starts[1:] or None)
