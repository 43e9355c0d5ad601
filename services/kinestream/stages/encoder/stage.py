"""The encoder: `trajectories` in, `spikes` out."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Self

from kinestream.errors import InputError
from kinestream.library.contents import Library
from kinestream.library.obstacles import ALL_GAPS, GAPS, gesture_obstacle
from kinestream.paths.features import CODE
from kinestream.paths.preprocess import GAP, RESTART, STEP, PreprocessState, preprocess
from kinestream.paths.variants import poses_of, templates_of, variant_counts
from kinestream.stage import Diagnostic, Item, Options, Output, Refusal, Stage, Written
from kinestream.stages.encoder.search import Search
from kinestream.stages.encoder.trail import Trail
from kinestream.times import in_seconds
from kinestream_schemas.names import OBJECT_ENDING
from kinestream_schemas.spikes import Spikes
from kinestream_schemas.trajectories import Points

POINTS_PER_PIECE = 32  # Searching this many takes about 40 ms with the largest libraries.


@dataclass(slots=True)
class EncoderState:
    cursor: PreprocessState = field(default_factory=PreprocessState)
    trail: Trail = field(default_factory=Trail)
    gaps: int | None = 0  # in this run, while it has had nothing else
    notice: str = ""  # why the stream cannot fire, as last reported
    silent: bool = False  # as its last record said


class Encoder(Stage[Points, EncoderState]):
    name = "encoder"
    uses = frozenset({"gesture", "label", "stream"})
    linger_s = 0.004
    state_type = EncoderState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.templates = {
            axes: templates_of(poses_of(taught, library.label_settings)) for axes, taught in library.gestures().items()
        }

    def with_library(self, library: Library, options: Options) -> Self:
        """The templates depend only on the examples and their variants, so any other change keeps them."""
        same_variants = variant_counts(library.label_rules) == variant_counts(self.library.label_rules)
        if not (same_variants and library.agrees_with(self.library, frozenset({"gesture"}))):
            return type(self)(library, options)
        stage = copy(self)
        stage.library = library
        return stage

    def flush(self, stream: str, state: EncoderState) -> list[Written]:
        search = Search(stream, state.trail, self.templates)
        search.flush()
        return [*search.told]

    def closing_records(self, stream: str, state: EncoderState) -> list[Written]:
        trail = state.trail
        return [Spikes(stream=stream, run=trail.run, code=CODE, dimensions=trail.axes, until=0, settled=True)]

    def split(self, stream: str, value: Points) -> Iterator[Points]:
        count = len(value.x)
        try:
            in_seconds(value.t, value.time_unit or self.library.settings_for(stream).time_unit)
        except InputError:
            count = 0  # The record stays whole, so that all of it is refused.
        if count <= POINTS_PER_PIECE:
            yield value
            return
        columns = {name: column for name, column in value if isinstance(column, list) and len(column) == count}
        for first in range(0, count, POINTS_PER_PIECE):
            piece = {name: column[first : first + POINTS_PER_PIECE] for name, column in columns.items()}
            is_last = first + POINTS_PER_PIECE >= count
            yield value.model_copy(update=piece if is_last else piece | {"end": False, "silent": False})

    def has_pending(self, state: EncoderState) -> bool:
        return state.trail.open and not state.silent

    def read(self, item: Item[Points, EncoderState]) -> list[Output]:
        state, previous_t = item.state, item.state.cursor.t
        try:
            fixes = preprocess(state.cursor, item.value, self.library.settings_for(item.stream), item.received)
        except InputError as error:
            return [Refusal(str(error))]
        times, _, links = fixes
        item.span_s = times[-1] - (times[0] if previous_t is None or links[0] >= GAP else previous_t) if times else 0.0
        search = Search(item.stream, state.trail, self.templates)
        search.extend(fixes, item.value.end)
        state.silent = item.value.silent
        if state.silent:
            search.flush()
        outputs: list[Output] = [*search.told]
        if not self.templates and item.stream.endswith(OBJECT_ENDING):  # a camera need not be meant for gestures
            return outputs
        if (obstacle := self._obstacle(state, links)) and obstacle != state.notice:
            outputs.append(Diagnostic(obstacle))
        if obstacle is not None:
            state.notice = obstacle
        return outputs

    def _obstacle(self, state: EncoderState, links: list[int]) -> str | None:
        """Why the stream cannot fire, "" if it can, or None if it is too soon to say."""
        for link in links:
            if link == RESTART:
                state.gaps = 0
            elif link == STEP:
                state.gaps = None
            elif link == GAP and state.gaps is not None:
                state.gaps += 1
        if state.gaps is not None:
            return ALL_GAPS if state.gaps >= GAPS else None
        return gesture_obstacle(state.trail.axes, self.templates)
