"""The matcher: `frames` in, `recognitions` out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from kinestream.arrays import ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.errors import about
from kinestream.library.contents import Library
from kinestream.library.model_files import erase_models_of_forgotten_clips
from kinestream.library.obstacles import NO_ACTION, USELESS_CLOCK, USELESS_STEPS
from kinestream.matches import Match
from kinestream.stage import Diagnostic, Item, Options, Output, Written
from kinestream.stages.matcher.lessons import film_of, model_of
from kinestream.stages.matcher.methods import method_named
from kinestream.stages.matcher.saved import saved_or_fitted
from kinestream.stages.matcher.spotting import Sighting, Spotter
from kinestream.stages.matcher.watching import Watch
from kinestream.vision.examples import thinned
from kinestream.vision.video import LONGEST_STEP_S, VideoSource
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Recognition, recognition_id


@dataclass(slots=True)
class MatcherState(CameraState):
    watch: Watch = field(default_factory=Watch)
    spotter: Spotter = field(default_factory=Spotter)
    useless_steps: int = 0  # since its clock last took a step that movement can be followed over
    notice: str = ""  # why the stream cannot fire, as last reported


class Matcher(CameraStage[MatcherState]):
    name = "matcher"
    uses = frozenset({"action", "stream"})
    state_type = MatcherState
    mode = "L"

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.method = method_named(options.method)
        fit = partial(model_of, library.clips, self.method)
        file = options.models and options.models / f"{options.method}.npz"
        self.model = saved_or_fitted(file, library.clips, fit) if file else fit()

    def with_library(self, library: Library, options: Options) -> Self:
        stage = super().with_library(library, options)
        if options.models:
            erase_models_of_forgotten_clips(options.models, library.clips)
        return stage

    def classify(self, video: VideoSource) -> list[Match]:
        """Every action's match to one cut clip, best first."""
        with about(f"cannot classify {video.recording or 'the clip'}"):
            times, images = thinned(video, self.library.settings_for(video.stream_id))
        return self.model.classify(film_of(times, images, self.method)) if self.model else []

    def see(self, item: Item[Frame, MatcherState], t: float, picture: ImageArray) -> list[Output]:
        stream, state = item.stream, item.state
        outputs: list[Output] = []
        if state.t is not None:
            state.useless_steps = 0 if 0 < t - state.t <= LONGEST_STEP_S else state.useless_steps + 1
        if state.watch.accepts(t):
            state.watch.look(t, picture, self.method, item.offset)
            finished = state.spotter.advance(state.watch.moments, self.model)
            outputs += [self._event(stream, state, over) for over in finished]
        if (obstacle := self._obstacle(state)) and obstacle != state.notice:
            outputs.append(Diagnostic(obstacle))
        state.notice = obstacle
        return outputs

    def flush(self, stream: str, state: MatcherState) -> list[Written]:
        over = state.spotter.advance(state.watch.moments, self.model, closing=True)
        return [self._event(stream, state, sighting) for sighting in over]

    def offsets_to_replay(self, state: MatcherState) -> list[int]:
        return [moment.ticket for moment in state.watch.moments]

    def restore(self, stream: str, state: MatcherState, values: Sequence[Frame] | None) -> None:
        pictures = None if values is None else [self.picture(stream, frame) for frame in values]
        state.watch.restore(pictures, self.method)

    def clear(self, state: MatcherState) -> None:
        state.watch, state.spotter = Watch(), Spotter()

    def _obstacle(self, state: MatcherState) -> str:
        if self.model is None:
            return NO_ACTION
        return USELESS_CLOCK if state.useless_steps >= USELESS_STEPS else ""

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
