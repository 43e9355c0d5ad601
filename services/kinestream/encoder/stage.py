"""The encoder: `trajectories` in, `spikes` out."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from kinestream.encoder.search import Search
from kinestream.encoder.trail import Trail
from kinestream.errors import InputError
from kinestream.library.contents import Library
from kinestream.library.obstacles import ALL_GAPS, GAPS, gesture_obstacle
from kinestream.paths.following import GAP, RESTART, STEP, Cursor, follow
from kinestream.paths.poses import poses_of, templates_of
from kinestream.stage import Item, Notice, Options, Output, Refusal, Stage
from kinestream_schemas.names import OBJECT_ENDING
from kinestream_schemas.topics import SPIKES, TRAJECTORIES
from kinestream_schemas.trajectories import Points


@dataclass(slots=True)
class EncoderState:
    cursor: Cursor = field(default_factory=Cursor)
    trail: Trail = field(default_factory=Trail)
    gaps: int | None = 0  # in this run, while it has had nothing else
    notice: str = ""  # why the stream cannot fire, as last reported
    silent: bool = False  # as its last record said


class Encoder(Stage[Points, EncoderState]):
    name = "encoder"
    reads = TRAJECTORIES
    writes = SPIKES
    uses = frozenset({"gesture", "label", "stream"})
    gather_s = 0.004
    state_type = EncoderState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self._templates = {
            axes: templates_of(poses_of(taught, library.label_settings)) for axes, taught in library.gestures().items()
        }

    def settle(self, stream: str, state: EncoderState) -> list[BaseModel]:
        search = Search(stream, state.trail, self._templates)
        search.settle()
        return [*search.told]

    def awaits(self, state: EncoderState) -> bool:
        return state.trail.open and not state.silent

    def read(self, item: Item[Points, EncoderState]) -> list[Output]:
        state = item.state
        try:
            fixes = follow(state.cursor, item.value, self.library.settings_for(item.stream), item.received)
        except InputError as error:
            return [Refusal(str(error))]
        search = Search(item.stream, state.trail, self._templates)
        search.extend(fixes, item.value.end)
        state.silent = item.value.silent
        if state.silent:
            search.settle()
        outputs: list[Output] = [*search.told]
        if not self._templates and item.stream.endswith(OBJECT_ENDING):  # a camera need not be meant for gestures
            return outputs
        if (obstacle := self._obstacle(state, fixes[2])) and obstacle != state.notice:
            outputs.append(Notice(obstacle))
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
        return gesture_obstacle(state.trail.axes, self._templates)
