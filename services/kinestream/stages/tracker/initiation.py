"""Track initiation: verifies a motion proposal by tracking it backward through the recent frames.

A proposal becomes a track if it can be tracked back, if it really moved, and if it is not merely passing by. The
backward path also recovers the start of the gesture, which was made before the object was found.
"""

from bisect import bisect_right
from dataclasses import dataclass
from math import dist

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Floats
from kinestream.stages.tracker import motion_proposals
from kinestream.stages.tracker.track import Point, Track, update_track
from kinestream.stages.tracker.working_frame import WorkingFrame, color_difference
from kinestream.vision import masks
from kinestream.vision.color_histograms import region_backprojection
from kinestream.vision.convex_core import convex_core

TrackPoint = tuple[float, Point]  # A time in seconds, and the object's position at that time.


@dataclass(frozen=True)
class InitiationTuning:
    # Fast movement is looked for first, against a frame of this age. Slow movement is then looked for against the
    # oldest frame.
    short_baseline_s: float = 0.09
    max_proposals: int = 2  # This many proposals are tried for each of those two frames.
    min_shift_px: float = 1.5  # An object must have moved at least this far.
    max_residual: float = 0.8  # Undoing its shift must leave at most this share of the difference in its region.
    max_static_probability: float = 0.65  # A color is removed if it is more likely than this to be of a static pixel.
    # An object with no visible hand is passing by if it passes both of these.
    passing_speed_ratio: float = 0.5  # Its speed at the start of its path is more than this share of that at the end.
    passing_duration_s: float = 0.3  # Its path lasts longer than this.


TUNING = InitiationTuning()


def initiate_track(
    times: list[float], frames: list[WorkingFrame], current: Track | None
) -> tuple[Track, list[TrackPoint]] | None:
    """Finds a moving object other than the `current` one. Returns its track in the last frame, and its path so far."""
    now, recent = frames[-1], max(bisect_right(times, times[-1] - TUNING.short_baseline_s) - 1, 0)
    taken = masks.from_polygon(np.array(current.hull, np.float32), now.shape) if current else np.zeros(now.shape, bool)
    for baseline in dict.fromkeys((recent, 0)):
        proposals = [
            each for each in motion_proposals.propose(frames[baseline], now) if not (each.region & taken).any()
        ]
        for _, region, in_hand in proposals[: TUNING.max_proposals]:
            path = _track_backward(Track.from_region(region, now), times[baseline:], frames[baseline:])
            shift = np.subtract(path[-1][1], path[0][1])
            if (moving := _moving_part(region, shift, frames[-len(path)], now)) is None:
                continue
            track = Track.from_region(convex_core(moving), now)
            path = _track_backward(track, times, frames)
            if len(path) > 2 and (in_hand or not _is_passing_by(track, path, now)):
                return track, path
    return None


def _track_backward(track: Track, times: list[float], frames: list[WorkingFrame]) -> list[TrackPoint]:
    """The path, oldest point first, from as far back as the object can be tracked up to the last frame."""
    path = [(times[-1], track.center)]
    for index in reversed(range(len(frames) - 1)):
        if not (earlier := update_track(track, frames[index + 1], frames[index], times[index + 1] - times[index])):
            break
        track = earlier
        path.append((times[index], track.center))
    return path[::-1]


def _is_passing_by(track: Track, path: list[TrackPoint], now: WorkingFrame) -> bool:
    """Whether the object came in at the border or was already moving, as a car or a pedestrian does.

    An object that someone picks up starts from rest, inside the picture.
    """
    positions, third = np.array([center for _, center in path]), len(path) // 3
    first_region = masks.from_polygon(np.array(track.hull + positions[0] - positions[-1], np.float32), now.shape)
    if (first_region & masks.border(now.shape, 3)).any():
        return True
    first_distance, last_distance = dist(positions[0], positions[third]), dist(positions[-1 - third], positions[-1])
    was_moving = first_distance > TUNING.passing_speed_ratio * last_distance
    return was_moving and path[-1][0] - path[0][0] > TUNING.passing_duration_s


def _moving_part(region: BoolArray, shift: Floats, before: WorkingFrame, now: WorkingFrame) -> BoolArray | None:
    """The part of a region that really moved by `shift`, or None if no part that is large enough did.

    The test is motion compensation: shifting the earlier frame must make it match the region better. Background that
    an arm has just uncovered has changed too, but it fails this test.
    """
    if np.hypot(*shift) < TUNING.min_shift_px:
        return None
    shifted = cv2.warpAffine(before.picture, np.c_[np.eye(2), shift], now.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    compensated = color_difference(np.asarray(shifted, np.uint8), now.picture)
    uncompensated = color_difference(before.picture, now.picture)
    if compensated[region].mean() > TUNING.max_residual * uncompensated[region].mean():
        return None
    min_difference = motion_proposals.TUNING.min_difference
    static = (uncompensated < min_difference / 2) & (compensated > min_difference)
    static_colored = region_backprojection(now.bins, region & static, region & ~static) > TUNING.max_static_probability
    largest = masks.components(masks.opened(region & ~static_colored, 1), max_count=1)
    return largest[0] if largest and largest[0].sum() >= motion_proposals.TUNING.min_area_px else None
