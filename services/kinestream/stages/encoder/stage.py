"""The encoder's stage: `trajectories` in, `spikes` out.

It preprocesses each record's points, searches them for candidates, and reports a stream that can never fire.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from kinestream.diagnostics import (
    CLOCK_DIAGNOSES,
    TICKS_TO_TRUST,
    ClockCheck,
    declares_pace,
    diagnose_path,
    is_slow_example,
    read_counting,
)
from kinestream.errors import InputError
from kinestream.library.library import Library
from kinestream.paths.features import FEATURE_VERSION
from kinestream.paths.preprocess import GAP, PreprocessState
from kinestream.paths.variants import cluster_variants, templates_of, variant_counts
from kinestream.stage import Diagnostic, Item, Options, Output, Refusal, Stage, Written
from kinestream.stages.encoder.buffer import PointBuffer
from kinestream.stages.encoder.search import CandidateSearch
from kinestream.stored_state import Json, rename
from kinestream.times import in_seconds
from kinestream_schemas.library import StreamSettings
from kinestream_schemas.names import derived_suffix
from kinestream_schemas.spikes import Spikes
from kinestream_schemas.trajectories import Points

POINTS_PER_PIECE = 32  # Searching this many takes about 40 ms with the largest libraries.


@dataclass(slots=True)
class EncoderState:
    preprocess: PreprocessState = field(default_factory=PreprocessState)
    buffer: PointBuffer = field(default_factory=PointBuffer)
    clock: ClockCheck = field(default_factory=ClockCheck)
    diagnostic: str = ""  # Why the stream cannot fire, as last reported.
    silent: bool = False  # Whether its last record said that the sensor has fallen silent.


def _to_version_2(state: Json) -> None:
    """The earliest snapshots of version 1 have no `silent` and no compressed rows."""
    state.setdefault("silent", False)
    state["trail"].setdefault("packed", "")
    rename(state, cursor="preprocess", trail="buffer", notice="diagnostic")
    rename(state["buffer"], packed="compressed", told_until="watermark")
    # Version 1 counted only a run's gaps, and held None once the run had had an ordinary step.
    gaps = state.pop("gaps")
    clock = ClockCheck(short_ticks_in_a_row=TICKS_TO_TRUST) if gaps is None else ClockCheck(steps=gaps, gaps=gaps)
    state["clock"] = asdict(clock)


class Encoder(Stage[Points, EncoderState]):
    name = "encoder"
    uses = frozenset({"gesture", "label", "stream"})
    linger_s = 0.004
    state_type = EncoderState
    migrations = (_to_version_2,)

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.templates = {
            axes: templates_of(cluster_variants(taught, library.label_settings))
            for axes, taught in library.gestures().items()
        }
        self._has_slow_examples = any(
            is_slow_example(example) for taught in library.gestures().values() for example in taught.values()
        )

    def can_keep_model(self, library: Library) -> bool:
        """The templates depend only on the examples and their variants, so any other change keeps them."""
        same_variants = variant_counts(library.label_rules) == variant_counts(self.library.label_rules)
        return same_variants and library.agrees_with(self.library, frozenset({"gesture"}))

    def flush(self, stream: str, state: EncoderState) -> list[Written]:
        search = CandidateSearch(stream, state.buffer, self.templates)
        search.flush()
        return [*search.emitted]

    def closing_records(self, stream: str, state: EncoderState) -> list[Written]:
        buffer = state.buffer
        return [
            Spikes(stream=stream, run=buffer.run, code=FEATURE_VERSION, dimensions=buffer.axes, until=0, settled=True)
        ]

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
        return state.buffer.open and not state.silent

    def read(self, item: Item[Points, EncoderState]) -> list[Output]:
        state, previous_t = item.state, item.state.preprocess.t
        settings = self.library.settings_for(item.stream)
        try:
            samples = read_counting(state.clock, state.preprocess, item.value, settings, item.received)
        except InputError as error:
            return [Refusal(str(error))]
        times, _, transitions = samples
        item.span_s = 0.0
        if times:
            item.span_s = times[-1] - (times[0] if previous_t is None or transitions[0] >= GAP else previous_t)
        search = CandidateSearch(item.stream, state.buffer, self.templates)
        search.extend(samples, item.value.end)
        state.silent = item.value.silent
        if state.silent:
            search.flush()
        outputs: list[Output] = [*search.emitted]
        # The tracker makes a path for every camera, including those that nobody meant to use for gestures.
        if not self.templates and derived_suffix(item.stream):
            return outputs
        if (reason := self._diagnose(state, item.value, settings)) and reason != state.diagnostic:
            outputs.append(Diagnostic(reason))
        if reason is not None:
            state.diagnostic = reason
        return outputs

    def _diagnose(self, state: EncoderState, points: Points, settings: StreamSettings) -> str | None:
        """Why the stream cannot fire, "" if it can, or None if there is nothing new to say."""
        clock = state.clock
        if clock.is_trusted and not clock.repeats_in_a_row:
            return diagnose_path("", state.buffer.axes, self.templates)
        fault = clock.fault(points.end, self._has_slow_examples or declares_pace(points, settings))
        if state.diagnostic in CLOCK_DIAGNOSES or (not fault and clock.gaps == clock.steps):
            return None
        return diagnose_path(fault, state.buffer.axes, self.templates)
