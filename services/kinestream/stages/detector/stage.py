"""The detector: `frames` in, `recognitions` out, when an object appears or changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2

from kinestream.arrays import Float32Array, ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.library.contents import Library
from kinestream.stage import Item, Options, Output, Written
from kinestream.stages.detector.dssd import detect
from kinestream.stages.detector.glances import THUMBNAIL_SIDE, Glance, Glances
from kinestream.stages.detector.reports import STILL_S, Reports, Seen
from kinestream.stages.detector.saliency import saliency_named
from kinestream.stages.detector.shapes import shapes_like
from kinestream.vision.pictures import SIDE
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Recognition, recognition_id

LONE_S = 1.0  # a frame that no other follows for this long is a photograph, and is believed


@dataclass(slots=True)
class DetectorState(CameraState):
    glances: Glances = field(default_factory=Glances)
    reports: Reports = field(default_factory=Reports)


class Detector(CameraStage[DetectorState]):
    name = "detector"
    uses = frozenset({"stream"})
    state_type = DetectorState
    mode, side = "RGB", THUMBNAIL_SIDE

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.saliency = saliency_named(options.saliency, options.provider)

    def see(self, item: Item[Frame, DetectorState], t: float, picture: ImageArray) -> list[Output]:
        stream, state = item.stream, item.state
        lone = state.t is not None and t - state.t >= LONE_S
        outputs: list[Output] = [*self.flush(stream, state)] if lone else []
        if not state.glances.take(Glance(t, item.offset, picture)):
            return outputs
        news = None
        if state.glances.unchanged():
            if state.glances.looked and t - state.glances.looked.t >= STILL_S:
                news = state.reports.accept()
        elif lone or state.glances.due():
            news = self._look(item, t)
        return [*outputs, *self._events(stream, state, news, t)]

    def flush(self, stream: str, state: DetectorState) -> list[Written]:
        """No other look will come. The last one counts if it was the only one, or stood alone in time."""
        recent = state.glances.recent
        alone = len(recent) < 2 or recent[-1].t - recent[-2].t >= LONE_S
        if not recent or not (alone or state.reports.standing is None):
            return []
        return [*self._events(stream, state, state.reports.accept(), recent[-1].t)]

    def clear(self, state: DetectorState) -> None:
        state.glances, state.reports = Glances(), Reports()

    def offsets_to_replay(self, state: DetectorState) -> list[int]:
        return [glance.ticket for glance in state.glances.kept()]

    def restore(self, stream: str, state: DetectorState, values: Sequence[Frame] | None) -> None:
        for glance, frame in zip(state.glances.kept(), values or (), strict=False):
            glance.thumbnail = self.picture(stream, frame)

    def _look(self, item: Item[Frame, DetectorState], t: float) -> Seen | None:
        glances, reports = item.state.glances, item.state.reports
        found = detect(self.picture(item.stream, item.value, SIDE), self.saliency)
        seen = (
            Seen(found.color, found.shape, found.score, found.method, found.box, _corners(found.hull))
            if found
            else None
        )
        if reports.latest and all(glances.unchanged(thing.box) for thing in (reports.latest, seen) if thing):
            seen = reports.latest  # what changed is elsewhere, and has only swayed the network
        news = reports.look(t, seen, shapes_like(found.hull * SIDE) if found else ())
        glances.note_look(reports.in_doubt, empty=seen is None)
        return news

    def _events(self, stream: str, state: DetectorState, news: Seen | None, t: float) -> list[Recognition]:
        if news is None:
            return []
        event = Recognition(
            id=recognition_id(stream, state.run, "object", state.reports.since, t),
            stream=stream,
            kind="object",
            label=f"{news.color} {news.shape}",
            score=news.score,
            start=state.reports.since,
            end=t,
            shape=news.shape,
            color=news.color,
            method=news.method,
            box=news.box,
            hull=news.hull,
            library=self.library.version,
            received=state.received,
        )
        return [event]


def _corners(hull: Float32Array) -> list[tuple[float, float]]:
    """Those that lie a pixel or more out of line."""
    corners = cv2.approxPolyDP(hull * SIDE, 1.0, closed=True).reshape(-1, 2) / SIDE
    return [(round(x, 4), round(y, 4)) for x, y in corners.tolist()]
