"""The tracker: `frames` in, `trajectories` out, as the stream `<camera>:object`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kinestream.arrays import ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.stage import Item, Keyed, Output, Written
from kinestream.stages.tracker.pursuit import Pursuit, Stretch
from kinestream.stages.tracker.views import SIDE, View
from kinestream_schemas.frames import Frame
from kinestream_schemas.names import OBJECT_ENDING
from kinestream_schemas.trajectories import Points

LEAST_STEP_S = 0.002  # a frame that comes sooner after the last is a repeat


@dataclass(slots=True)
class TrackerState(CameraState):
    pursuit: Pursuit = field(default_factory=Pursuit)


class Tracker(CameraStage[TrackerState]):
    name = "tracker"
    uses = frozenset({"stream"})
    state_type = TrackerState
    mode, side = "RGB", SIDE

    def see(self, item: Item[Frame, TrackerState], t: float, picture: ImageArray) -> list[Output]:
        pursuit, view = item.state.pursuit, View(picture)
        if pursuit.recent and t - pursuit.recent[-1][0] < LEAST_STEP_S:
            return []
        stretches = pursuit.look(t, view, item.offset)
        return [Keyed(item.stream + OBJECT_ENDING, _points(stretch, view.shape[0])) for stretch in stretches]

    def flush(self, stream: str, state: TrackerState) -> list[Written]:
        return self.closing_records(stream, state) if state.pursuit.stop() else []

    def closing_records(self, stream: str, state: TrackerState) -> list[Written]:
        return [Keyed(stream + OBJECT_ENDING, Points(end=True))]

    def clear(self, state: TrackerState) -> None:
        state.pursuit = Pursuit()

    def offsets_to_replay(self, state: TrackerState) -> list[int]:
        return [ticket for _, ticket in state.pursuit.recent]

    def restore(self, stream: str, state: TrackerState, values: Sequence[Frame] | None) -> None:
        state.pursuit.views = [View(self.picture(stream, frame)) for frame in values or ()]
        if values is None:
            state.pursuit.recent = []


def _points(stretch: Stretch, height: int) -> Points:
    """In heights of the frame, from its bottom left corner."""
    return Points(
        t=[t for t, _ in stretch.fixes],
        x=[round((x + 0.5) / height, 5) for _, (x, _) in stretch.fixes],
        y=[round(1 - (y + 0.5) / height, 5) for _, (_, y) in stretch.fixes],
        end=stretch.ends,
        time_unit="s",
    )
