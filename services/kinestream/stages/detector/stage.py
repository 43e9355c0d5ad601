"""The detector's stage: it reads `frames`, and writes to `recognitions` when an object appears or changes.

Every frame is decoded as a thumbnail for the motion gate. Only a frame that passes the gate is decoded again at full
size and given to `detect`. The debouncer then decides whether the result is an event.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2

from kinestream.arrays import Float32Array, ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.library.library import Library
from kinestream.stage import Item, Options, Output, Written
from kinestream.stages.detector import debounce, motion_gate
from kinestream.stages.detector.debounce import Debouncer, Observation
from kinestream.stages.detector.dssd import Detection, detect
from kinestream.stages.detector.motion_gate import MotionGate, Thumbnail
from kinestream.stages.detector.saliency import saliency_named
from kinestream.stages.detector.shapes import plausible_shapes
from kinestream.stored_state import Json, rename
from kinestream.vision.pictures import MAX_SIDE
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Recognition, recognition_id


@dataclass(slots=True)
class DetectorState(CameraState):
    gate: MotionGate = field(default_factory=MotionGate)
    debouncer: Debouncer = field(default_factory=Debouncer)


def _to_version_2(state: Json) -> None:
    rename(state, glances="gate", reports="debouncer")
    gate, debouncer = state["gate"], state["debouncer"]
    rename(gate, looked="reference", wait_s="interval_s")
    for thumbnail in (gate["reference"], *gate["recent"]):
        rename(thumbnail, ticket="offset")
    rename(debouncer, standing="confirmed", since="streak_start", looks="streak")
    for observation in filter(None, (debouncer["confirmed"], debouncer["latest"])):
        observation.setdefault("hull", None)  # Early releases did not store it.


class Detector(CameraStage[DetectorState]):
    name = "detector"
    uses = frozenset({"stream"})
    state_type = DetectorState
    migrations = (_to_version_2,)
    mode = "RGB"
    side = motion_gate.TUNING.thumbnail_side

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.saliency = saliency_named(options.saliency, options.provider)

    def read_frame(self, item: Item[Frame, DetectorState], t: float, picture: ImageArray) -> list[Output]:
        stream, state, gate = item.stream, item.state, item.state.gate
        # A live stream is flushed during a long gap. Flushing here too gives a recording the same events.
        after_gap = state.t is not None and t - state.t >= debounce.TUNING.photograph_gap_s
        outputs: list[Output] = [*self.flush(stream, state)] if after_gap else []
        if not gate.add(Thumbnail(t, item.offset, picture)):
            return outputs
        to_publish = None
        if gate.is_unchanged():
            if gate.reference and t - gate.reference.t >= debounce.TUNING.still_s:
                to_publish = state.debouncer.confirm()
        elif after_gap or gate.is_due():
            to_publish = self._detect(item, t)
        return [*outputs, *self._events(stream, state, to_publish, t)]

    def flush(self, stream: str, state: DetectorState) -> list[Written]:
        """Confirms the last detection without waiting for another, unless it would replace an object in a video."""
        recent = state.gate.recent
        is_photograph = len(recent) < 2 or recent[-1].t - recent[-2].t >= debounce.TUNING.photograph_gap_s
        if not recent or not (is_photograph or state.debouncer.confirmed is None):
            return []
        return [*self._events(stream, state, state.debouncer.confirm(), recent[-1].t)]

    def reset_run(self, state: DetectorState) -> None:
        state.gate, state.debouncer = MotionGate(), Debouncer()

    def offsets_to_replay(self, state: DetectorState) -> list[int]:
        return [thumbnail.offset for thumbnail in state.gate.thumbnails()]

    def restore(self, stream: str, state: DetectorState, values: Sequence[Frame] | None) -> None:
        for thumbnail, frame in zip(state.gate.thumbnails(), values or (), strict=False):
            thumbnail.pixels = self.picture(stream, frame)

    def _detect(self, item: Item[Frame, DetectorState], t: float) -> Observation | None:
        """Runs DSSD on the frame, and returns the object to publish now, if there is one."""
        gate, debouncer = item.state.gate, item.state.debouncer
        found = detect(self.picture(item.stream, item.value, MAX_SIDE), self.saliency)
        observed = _observation(found) if found else None
        # A change elsewhere in the scene can sway the saliency map. If nothing has changed inside the old box or the
        # new one, the previous result still holds.
        if debouncer.latest and all(gate.is_unchanged(each.box) for each in (debouncer.latest, observed) if each):
            observed = debouncer.latest
        to_publish = debouncer.observe(t, observed, plausible_shapes(found.hull * MAX_SIDE) if found else ())
        gate.record_detection(debouncer.is_unconfirmed, empty=observed is None)
        return to_publish

    def _events(self, stream: str, state: DetectorState, observed: Observation | None, t: float) -> list[Recognition]:
        if observed is None:
            return []
        event = Recognition(
            id=recognition_id(stream, state.run, "object", state.debouncer.streak_start, t),
            stream=stream,
            kind="object",
            label=f"{observed.color} {observed.shape}",
            score=observed.score,
            start=state.debouncer.streak_start,
            end=t,
            shape=observed.shape,
            color=observed.color,
            method=observed.method,
            box=observed.box,
            hull=observed.hull,
            library=self.library.version,
            received=state.received,
        )
        return [event]


def _observation(found: Detection) -> Observation:
    return Observation(found.color, found.shape, found.score, found.method, found.box, _simplified(found.hull))


def _simplified(hull: Float32Array) -> list[tuple[float, float]]:
    """Douglas-Peucker simplification, with a tolerance of about one pixel, which keeps an event small."""
    vertices = cv2.approxPolyDP(hull * MAX_SIDE, 1.0, closed=True).reshape(-1, 2) / MAX_SIDE
    return [(round(x, 4), round(y, 4)) for x, y in vertices.tolist()]
