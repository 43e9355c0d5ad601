"""Track management for one camera: when a track starts, continues, is recovered and ends.

There is at most one track at a time. It starts when an object moves, and ends when the object is lost or put down.
Each track is published as one run of the trajectory stream, so no gesture can span two tracks.
"""

from dataclasses import dataclass, field
from math import dist
from typing import Annotated, NamedTuple

from kinestream.stages.tracker.initiation import TrackPoint, initiate_track
from kinestream.stages.tracker.track import Point, Track, update_track
from kinestream.stages.tracker.working_frame import WorkingFrame
from kinestream.stored_state import UNSTORED
from kinestream.vision.color_histograms import histogram_distance
from kinestream.vision.video import MAX_FRAME_GAP_S
from kinestream_schemas.limits import MAX_TIME_S


@dataclass(frozen=True)
class TrackManagerTuning:
    min_spacing_s: float = 0.002  # A frame that comes sooner after the last one is a repeat, and is skipped.
    history_s: float = 1.0  # Frames are kept for this long, so that a new object can be tracked back through them.
    max_history_frames: int = 32  # No more frames than this are kept, whatever the frame rate.
    search_interval_s: float = 0.09  # The search for a new object runs at most this often.
    deadband_px: float = 1.5  # The published position trails by this much, so that a hand's tremor draws nothing.
    pause_s: float = 0.5  # When the object has been still for this long, another object may take over.
    max_still_s: float = 3.0  # When the object has been still for this long, its track ends.
    max_lost_s: float = 0.4  # A lost object that is found again within this time continues its track.
    max_color_distance: float = 0.6  # To count as the same object, its histogram must be nearer than this.


TUNING = TrackManagerTuning()


class Tracklet(NamedTuple):
    """The next points of a track to publish, or the mark that the track has ended."""

    points: list[TrackPoint]
    ends: bool = False


@dataclass(slots=True)
class TrackManager:
    history: list[tuple[float, int]] = field(default_factory=list)  # The time and record offset of each kept frame.
    frames: Annotated[list[WorkingFrame], *UNSTORED] = field(default_factory=list)  # Those frames, oldest first.
    track: Track | None = None  # None between tracks.
    lost: bool = False  # Whether the track's object is missing, but may still be found again.
    position: Point = (0.0, 0.0)  # The position that was last published.
    published_t: float = -MAX_TIME_S  # The time of that position.
    moved_t: float = -MAX_TIME_S  # When the published position last changed.
    searched_t: float = -MAX_TIME_S  # When the search for a new object last ran.

    def update(self, t: float, frame: WorkingFrame, offset: int) -> list[Tracklet]:
        """Processes a frame, and returns what to publish."""
        if self.history and t - self.history[-1][0] < TUNING.min_spacing_s:
            return []
        tracklets = []
        if self.frames and (frame.shape != self.frames[-1].shape or t - self.history[-1][0] > MAX_FRAME_GAP_S):
            tracklets += self.end_track()
            self.history, self.frames = [], []
        if self.track and not self.lost:
            # There is no earlier frame if this state came from a snapshot whose frames have expired.
            track = update_track(self.track, self.frames[-1], frame, t - self.history[-1][0]) if self.frames else None
            self.track, self.lost = track or self.track, track is None
            tracklets += self._publish([(t, track.center)] if track else [])
        self._remember(t, frame, offset)
        idle = self.track is None or self.lost or t - self.moved_t > TUNING.pause_s
        if idle and t - self.searched_t >= TUNING.search_interval_s:
            self.searched_t = t
            tracklets += self._search()
        if t - self.moved_t > TUNING.max_still_s or (self.lost and t - self.published_t > TUNING.max_lost_s):
            tracklets += self.end_track()
        return tracklets

    def end_track(self) -> list[Tracklet]:
        """Ends the track and returns the mark for that, or returns nothing if there is no track."""
        had_track, self.track, self.lost = self.track is not None, None, False
        return [Tracklet([], ends=True)] if had_track else []

    def _remember(self, t: float, frame: WorkingFrame, offset: int) -> None:
        self.history.append((t, offset))
        self.frames.append(frame)
        # Track initiation needs three frames, so a slow camera keeps that many however old they are.
        while len(self.history) > TUNING.max_history_frames or (
            len(self.history) > 3 and t - self.history[1][0] >= TUNING.history_s
        ):
            del self.history[0], self.frames[0]

    def _search(self) -> list[Tracklet]:
        """Looks for a moving object, which either continues a lost track or replaces the current one."""
        if not (found := initiate_track([t for t, _ in self.history], self.frames, None if self.lost else self.track)):
            return []
        track, path = found
        recovered = (
            self.track
            and self.lost
            and histogram_distance(self.track.histogram(), track.histogram()) < TUNING.max_color_distance
        )
        # The path reaches back in time, and no movement may be published twice.
        since = self.published_t if recovered else self.moved_t
        if not (path := [(t, center) for t, center in path if t > since]):
            return []
        ending = []
        if not recovered:
            ending = self.end_track()
            self.moved_t, self.position = path[0]
        self.track, self.lost = track, False
        return ending + self._publish(path)

    def _publish(self, path: list[TrackPoint]) -> list[Tracklet]:
        """Applies the deadband: the published position moves only as far as it must to stay near the center."""
        points = []
        for t, center in path:
            if (distance := dist(center, self.position)) > TUNING.deadband_px:
                (x, y), (old_x, old_y), lag = center, self.position, TUNING.deadband_px / distance
                self.position, self.moved_t = (x + (old_x - x) * lag, y + (old_y - y) * lag), t
            points.append((t, self.position))
            self.published_t = t
        return [Tracklet(points)] if points else []
