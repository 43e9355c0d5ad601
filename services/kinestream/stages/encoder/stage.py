"""The encoder's stage: `trajectories` in, `spikes` out.

It preprocesses each record's points, searches them for candidates, and reports a stream that can never fire.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kinestream.diagnostics import MAX_GAPS, count_gaps, diagnose_path
from kinestream.errors import InputError
from kinestream.library.library import Library
from kinestream.paths.features import FEATURE_VERSION
from kinestream.paths.preprocess import GAP, PreprocessState, preprocess
from kinestream.paths.variants import cluster_variants, templates_of, variant_counts
from kinestream.stage import Diagnostic, Item, Options, Output, Refusal, Stage, Written
from kinestream.stages.encoder.buffer import PointBuffer
from kinestream.stages.encoder.search import CandidateSearch
from kinestream.stored_state import Json, rename
from kinestream.times import in_seconds
from kinestream_schemas.names import derived_suffix
from kinestream_schemas.spikes import Spikes
from kinestream_schemas.trajectories import Points

POINTS_PER_PIECE = 32  # Searching this many takes about 40 ms with the largest libraries.


@dataclass(slots=True)
class EncoderState:
    preprocess: PreprocessState = field(default_factory=PreprocessState)
    buffer: PointBuffer = field(default_factory=PointBuffer)
    gaps: int | None = 0  # How many gaps this run has had. It is None once the run has had an ordinary step.
    diagnostic: str = ""  # Why the stream cannot fire, as last reported.
    silent: bool = False  # Whether its last record said that the sensor has fallen silent.


def _to_version_2(state: Json) -> None:
    """Renames fields. The earliest snapshots of version 1 have no `silent` and no compressed rows."""
    state.setdefault("silent", False)
    state["trail"].setdefault("packed", "")
    rename(state, cursor="preprocess", trail="buffer", notice="diagnostic")
    rename(state["buffer"], packed="compressed", told_until="watermark")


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
        try:
            samples = preprocess(state.preprocess, item.value, self.library.settings_for(item.stream), item.received)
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
        if (reason := self._diagnose(state, transitions)) and reason != state.diagnostic:
            outputs.append(Diagnostic(reason))
        if reason is not None:
            state.diagnostic = reason
        return outputs

    def _diagnose(self, state: EncoderState, transitions: list[int]) -> str | None:
        """Why the stream cannot fire, "" if it can, or None if it is too soon to say."""
        state.gaps = count_gaps(state.gaps, transitions)
        if state.gaps is not None and state.gaps < MAX_GAPS:
            return None
        return diagnose_path(state.gaps, state.buffer.axes, self.templates)
