"""The tracker's stage: it reads `frames`, and writes the object's path to `trajectories`.

The path is written as the stream `<camera>:object`. The gesture services read it like any other sensor's, so a gesture
that was taught with a mouse is also recognized when it is drawn in the air.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kinestream.arrays import ImageArray
from kinestream.camera_stage import CameraStage, CameraState
from kinestream.stage import Item, Keyed, Output, Written
from kinestream.stages.tracker.manager import Tracklet, TrackManager
from kinestream.stages.tracker.working_frame import WORKING_SIDE, WorkingFrame
from kinestream.stored_state import Json, rename
from kinestream_schemas.frames import Frame
from kinestream_schemas.names import OBJECT_SUFFIX
from kinestream_schemas.trajectories import Points


@dataclass(slots=True)
class TrackerState(CameraState):
    manager: TrackManager = field(default_factory=TrackManager)


def _to_version_2(state: Json) -> None:
    rename(state, pursuit="manager")
    rename(state["manager"], recent="history", hold="track")
    rename(state["manager"]["track"], outline="hull", colors="sparse_histogram", doubt_s="coasting_s")


class Tracker(CameraStage[TrackerState]):
    name = "tracker"
    uses = frozenset({"stream"})
    state_type = TrackerState
    migrations = (_to_version_2,)
    mode = "RGB"
    side = WORKING_SIDE

    def read_frame(self, item: Item[Frame, TrackerState], t: float, picture: ImageArray) -> list[Output]:
        frame = WorkingFrame(picture)
        tracklets = item.state.manager.update(t, frame, item.offset)
        return [Keyed(item.stream + OBJECT_SUFFIX, _message(tracklet, frame.shape[0])) for tracklet in tracklets]

    def flush(self, stream: str, state: TrackerState) -> list[Written]:
        return self.closing_records(stream, state) if state.manager.end_track() else []

    def closing_records(self, stream: str, state: TrackerState) -> list[Written]:
        return [Keyed(stream + OBJECT_SUFFIX, Points(end=True))]

    def reset_run(self, state: TrackerState) -> None:
        state.manager = TrackManager()

    def offsets_to_replay(self, state: TrackerState) -> list[int]:
        return [offset for _, offset in state.manager.history]

    def restore(self, stream: str, state: TrackerState, values: Sequence[Frame] | None) -> None:
        state.manager.frames = [WorkingFrame(self.picture(stream, frame)) for frame in values or ()]
        if values is None:
            state.manager.history = []


def _message(tracklet: Tracklet, height: int) -> Points:
    """Converts pixels to the published units: heights of the frame, measured from its bottom left corner."""
    return Points(
        t=[t for t, _ in tracklet.points],
        x=[round((x + 0.5) / height, 5) for _, (x, _) in tracklet.points],
        y=[round(1 - (y + 0.5) / height, 5) for _, (_, y) in tracklet.points],
        end=tracklet.ends,
        time_unit="s",
    )
