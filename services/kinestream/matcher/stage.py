"""The matcher: `frames` in, `recognitions` out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from pydantic import BaseModel

from kinestream.arrays import Pixels
from kinestream.errors import InputError
from kinestream.library.contents import Library
from kinestream.matcher.lessons import model_of
from kinestream.matcher.methods import method_named
from kinestream.matcher.saved import saved_or_fitted
from kinestream.matcher.spotting import Sighting, Spotter
from kinestream.matcher.watching import Watch
from kinestream.stage import Item, Notice, Options, Output, Refusal, Stage
from kinestream.times import RESTART_S, in_seconds
from kinestream.vision.footage import LONGEST_STEP_S, SLOW_FRAMES, SPACING_S
from kinestream.vision.pictures import decode_gray
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Recognition, recognition_id
from kinestream_schemas.topics import FRAMES, RECOGNITIONS

USELESS_STEPS = 10  # in a row, before a stream is reported


@dataclass(slots=True)
class MatcherState:
    run: int = 0
    t: float | None = None  # of its latest frame; None between runs
    received: float | None = None
    watch: Watch = field(default_factory=Watch)
    spotter: Spotter = field(default_factory=Spotter)
    useless_steps: int = 0  # since its clock last took a step that movement can be followed over
    notice: str = ""  # why the stream cannot fire, as last reported


class Matcher(Stage[Frame, MatcherState]):
    name = "matcher"
    reads = FRAMES
    writes = RECOGNITIONS
    uses = frozenset({"action", "stream"})
    state_type = MatcherState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.method = method_named(options.method)
        fit = partial(model_of, library.clips, self.method)
        file = options.models and options.models / f"{options.method}.npz"
        self.model = saved_or_fitted(file, library.clips, fit) if file else fit()

    def process(self, batch: Sequence[Item[Frame, MatcherState]]) -> list[list[Output]]:
        return [self._read(item) for item in batch]

    def settle(self, stream: str, state: MatcherState) -> list[BaseModel]:
        over = state.spotter.advance(state.watch.moments, self.model, closing=True)
        return [self._event(stream, state, sighting) for sighting in over]

    def tickets(self, state: MatcherState) -> list[int]:
        return [moment.ticket for moment in state.watch.moments]

    def restore(self, stream: str, state: MatcherState, values: Sequence[Frame] | None) -> None:
        pictures = None if values is None else [self._picture(stream, frame) for frame in values]
        state.watch.restore(pictures, self.method)

    def _read(self, item: Item[Frame, MatcherState]) -> list[Output]:
        stream, frame, state = item.stream, item.value, item.state
        try:
            unit = frame.time_unit or self.library.settings_for(stream).time_unit
            t = (item.received or 0.0) if frame.t is None else in_seconds([frame.t], unit)[0]
            picture = self._picture(stream, frame)
        except InputError as error:
            return [Refusal(str(error))]

        state.received = item.received
        outputs: list[Output] = []
        if state.t is not None and t < state.t - RESTART_S:
            outputs += self._end_run(stream, state)
        if state.t is not None:
            state.useless_steps = 0 if 0 < t - state.t <= LONGEST_STEP_S else state.useless_steps + 1
        state.t = t if state.t is None else max(t, state.t)
        if not (moments := state.watch.moments) or t - moments[-1].t >= SPACING_S:
            state.watch.look(t, picture, self.method, item.ticket)
            outputs += [self._event(stream, state, over) for over in state.spotter.advance(moments, self.model)]
        if frame.end:
            outputs += self._end_run(stream, state)
        if (obstacle := self._obstacle(state)) and obstacle != state.notice:
            outputs.append(Notice(f"this stream cannot fire: {obstacle}"))
        state.notice = obstacle
        return outputs

    def _picture(self, stream: str, frame: Frame) -> Pixels:
        picture = decode_gray(frame.image)
        return np.ascontiguousarray(picture[:, ::-1]) if self.library.settings_for(stream).mirror else picture

    def _end_run(self, stream: str, state: MatcherState) -> list[BaseModel]:
        events = self.settle(stream, state)
        state.run, state.t, state.watch, state.spotter = state.run + 1, None, Watch(), Spotter()
        return events

    def _obstacle(self, state: MatcherState) -> str:
        if self.model is None:
            return "no action has been taught; use `kinestream teach` with a clip"
        return f"{SLOW_FRAMES}, or set --time-unit" if state.useless_steps >= USELESS_STEPS else ""

    def _event(self, stream: str, state: MatcherState, sighting: Sighting) -> Recognition:
        best, *others = sighting.matches
        return Recognition(
            id=recognition_id(stream, state.run, "action", sighting.start, sighting.end),
            stream=stream,
            kind="action",
            label=best.label,
            score=best.score,
            start=sighting.start,
            end=sighting.end,
            runner_up=others[0].label if others else None,
            runner_up_score=others[0].score if others else None,
            nearest_example=sighting.nearest_example,
            library=self.library.version,
            received=state.received,
        )
