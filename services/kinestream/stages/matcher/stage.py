"""The matcher's stage: reads `frames`, and writes the actions that it finds in them to `recognitions`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from kinestream.arrays import ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.decision.decider import Decider
from kinestream.decision.detection import Match
from kinestream.diagnostics import count_unusable_steps, diagnose_camera
from kinestream.errors import error_context
from kinestream.library.library import Library
from kinestream.library.model_files import erase_models_of_forgotten_clips
from kinestream.stage import Diagnostic, Item, Options, Output, Written
from kinestream.stages.matcher.feature_sequence import FeatureSequence
from kinestream.stages.matcher.frame_features import FeatureExtractor
from kinestream.stages.matcher.methods import method_named
from kinestream.stages.matcher.model_file import load_or_fit
from kinestream.stages.matcher.spotting import Spotter
from kinestream.stages.matcher.training import model_of
from kinestream.stored_state import Json, rename
from kinestream.vision.examples import thinned_jpegs
from kinestream.vision.video import VideoSource
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Recognition


@dataclass(slots=True)
class MatcherState(CameraState):
    extractor: FeatureExtractor = field(default_factory=FeatureExtractor)
    spotter: Spotter = field(default_factory=Spotter)
    last_fired: dict[str, float] = field(default_factory=dict)  # The decider keeps this, for cool-downs.
    bad_time_steps: int = 0  # For how many frames in a row the clock has stood still, gone back or jumped ahead.
    diagnostic: str = ""  # The last reported reason why the stream cannot fire, so that it is reported only once.


def _to_version_2(state: Json) -> None:
    """Renames fields, and moves the spotter's windows into a scheduler."""
    rename(state, watch="extractor", useless_steps="bad_time_steps", notice="diagnostic")
    state["last_fired"] = {}

    rename(extractor := state["extractor"], actor="roi", moments="frames", upsets="global_changes")
    rename(extractor["roi"], seen_at="last_motion_t", place="center", place_weight="center_weight")
    rename(extractor["roi"], spread="covariance", spread_weight="covariance_weight")
    for frame in extractor["frames"]:
        rename(frame, ticket="offset", box="square", light="compensation")

    spotter = state["spotter"]
    scheduler = {name: spotter.pop(name) for name in ("candidates", "decided_until", "latest", "published")}
    rename(scheduler, candidates="pending", latest="last", published="released")
    for window in filter(None, [*scheduler["pending"], scheduler["last"]]):
        (label, score, _), *others = window.pop("matches")
        runner_up, runner_up_score = others[0][:2] if others else (None, None)
        detection = {name: window.pop(name) for name in ("start", "end", "nearest_example")}
        detection.update(label=label, score=score, runner_up=runner_up, runner_up_score=runner_up_score, library=None)
        window.update(detection=detection, weight=window.pop("worth"))
    scheduler["last"] = scheduler["last"] and scheduler["last"]["detection"]
    spotter["scheduler"] = scheduler


class Matcher(CameraStage[MatcherState]):
    name = "matcher"
    uses = frozenset({"action", "stream"})
    state_type = MatcherState
    migrations = (_to_version_2,)
    mode = "L"

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.method = method_named(options.method)
        fit = partial(model_of, library.clips, self.method)
        file = options.models and options.models / f"{options.method}.npz"
        self.model = load_or_fit(file, library.clips, fit) if file else fit()
        self.decider = _decider_for(library)

    def with_library(self, library: Library, options: Options) -> Self:
        stage = super().with_library(library, options)
        stage.decider = _decider_for(library)  # The library's version changes even when the model does not.
        if options.models:
            erase_models_of_forgotten_clips(options.models, library.clips)
        return stage

    def classify(self, video: VideoSource) -> list[Match]:
        """Every action's match to one cut clip, best first. It is empty if nothing moves or no action is taught."""
        with error_context(f"cannot classify {video.recording or 'the clip'}"):
            times, images = thinned_jpegs(video, self.library.settings_for(video.stream_id))
        if self.model is None:
            return []
        scores = self.model.clip_scores(FeatureSequence.from_jpegs(times, images, self.method))
        return [] if scores is None else self.decider.matches(self.model.labels, scores)

    def read_frame(self, item: Item[Frame, MatcherState], t: float, picture: ImageArray) -> list[Output]:
        stream, state = item.stream, item.state
        outputs: list[Output] = []
        if state.t is not None:
            state.bad_time_steps = count_unusable_steps(state.bad_time_steps, t - state.t)
        if state.extractor.accepts(t):
            state.extractor.add(t, picture, self.method, item.offset)
            outputs += self._spot(stream, state)
        if (reason := diagnose_camera(state.bad_time_steps, self.model is not None)) and reason != state.diagnostic:
            outputs.append(Diagnostic(reason))
        state.diagnostic = reason
        return outputs

    def flush(self, stream: str, state: MatcherState) -> list[Written]:
        return [*self._spot(stream, state, closing=True)]

    def offsets_to_replay(self, state: MatcherState) -> list[int]:
        return [frame.offset for frame in state.extractor.frames]

    def restore(self, stream: str, state: MatcherState, values: Sequence[Frame] | None) -> None:
        pictures = None if values is None else [self.picture(stream, frame) for frame in values]
        state.extractor.restore(pictures, self.method)

    def reset_run(self, state: MatcherState) -> None:
        state.extractor, state.spotter, state.last_fired = FeatureExtractor(), Spotter(), {}

    def _spot(self, stream: str, state: MatcherState, closing: bool = False) -> list[Recognition]:
        detections = state.spotter.advance(state.extractor.frames, self.model, self.decider, closing)
        return self.decider.publish(detections, stream, state.run, state.received, state.last_fired)


def _decider_for(library: Library) -> Decider:
    return Decider("action", library.label_rules, library.version)
