"""A tracked object, and its update from one frame to the next by optical flow and by color.

Lucas-Kanade optical flow predicts how the object shifted, rotated and grew. That is smooth, but it drifts, and it
fails on a plain or blurred object. Backprojection of the object's color histogram measures where it is. That is
noisy, but does not drift. So the flow makes the prediction and the color corrects it, and either can stand in when
the other fails.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import dist
from typing import Self

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Float32Array, Floats
from kinestream.stages.tracker.working_frame import WorkingFrame, color_difference
from kinestream.vision import masks
from kinestream.vision.color_histograms import HISTOGRAM_SHAPE, backprojection, color_histogram

Point = tuple[float, float]  # x and y.


@dataclass(frozen=True)
class TrackTuning:
    """An object's size is the square root of its area."""

    min_difference: int = 8  # A pixel near the object has changed if it differs by more than this many levels.
    min_changed_pixels: int = 4  # With fewer changed pixels than this, the object lies still.
    margin_px: int = 3  # The object may reach this far beyond its predicted hull.

    max_corners: int = 24  # At most this many corners are tracked by optical flow.
    min_corners: int = 6  # The flow has failed if fewer corners than this are left at any step.
    flow_window_px: int = 9  # The side of the window that is matched around each corner.
    max_round_trip_px: float = 1.0  # A corner that is tracked forward and then back must end this near to its start.
    inlier_px: float = 1.5  # RANSAC counts a corner as an inlier within this distance of the fitted transform.
    max_scale_step: float = 1.25  # The flow is rejected if the object grows or shrinks by this factor in one step.

    search_margin: float = 1.2  # The color search reaches this many object sizes beyond the predicted hull.
    min_search_margin_px: int = 32  # It reaches at least this far, however small the object is.
    min_probability: float = 0.62  # A pixel has the object's colors if its backprojection is above this.
    shadow_radius: float = 0.25  # Parts thinner than this share of the object's inradius are the shadow along the arm.
    min_area_ratio: float = 0.5  # The hull of a color match must be larger than this share of the expected area.
    max_area_ratio: float = 1.7  # It must be smaller than this multiple of the expected area.
    min_solidity: float = 0.55  # The match must fill more than this share of its own hull.

    position_time_constant_s: float = 0.3  # Color corrects a small error in the position within about this time.
    snap_distance: float = 0.2  # It corrects an error of this many object sizes at once.
    area_time_constant_s: float = 0.4  # The expected area follows the measured area within about this time.
    color_time_constant_s: float = 3.0  # The histogram follows the measured colors within about this time.
    max_coasting_s: float = 0.7  # A track is lost when it has relied on the flow alone for longer than this.
    min_stored_bin: float = 5e-4  # Histogram bins with a smaller share are dropped, which keeps a snapshot small.


TUNING = TrackTuning()


@dataclass(frozen=True, slots=True)
class Track:
    """What is known about the object in one frame. It has no arrays, so a snapshot can hold it."""

    hull: list[Point]  # The vertices of its convex hull.
    center: Point
    area: float  # A running mean of the hull's area.
    sparse_histogram: dict[int, float]  # The bins of its color histogram that are not empty.
    velocity: Point = (0.0, 0.0)  # In pixels per second.
    coasting_s: float = 0.0  # How long it has been tracked by optical flow alone, with no color match.

    @classmethod
    def from_region(cls, region: BoolArray, frame: WorkingFrame) -> Self:
        """Skin is left out of the histogram as fingers, unless at least half of the region has that color."""
        without_skin = region & ~frame.skin
        histogram = color_histogram(frame.bins, without_skin if without_skin.sum() > region.sum() / 2 else region)
        hull = masks.convex_hull(region)
        return cls(_as_points(hull), _centroid(hull), cv2.contourArea(hull), _sparse(histogram))

    def histogram(self) -> Float32Array:
        dense = np.zeros(np.prod(HISTOGRAM_SHAPE), np.float32)
        dense[list(self.sparse_histogram)] = list(self.sparse_histogram.values())
        return dense


def update_track(track: Track, before: WorkingFrame, now: WorkingFrame, step_s: float) -> Track | None:
    """The track in the frame `now`, given the track in `before`, or None if the object is lost.

    `step_s` is the time between the frames. It is positive even when an object is tracked backward in time.
    """
    hull, center = np.array(track.hull, np.float32), np.array(track.center)
    if _lies_still(hull, before, now):  # The noise in the color match would make a still object jitter.
        return replace(track, velocity=(0.0, 0.0))

    # 1. Predict by optical flow or, if that fails, by constant velocity.
    expected_shift = np.array(track.velocity) * step_s
    flow = _similarity_transform(hull, before, now, expected_shift)
    motion = np.c_[np.eye(2), expected_shift] if flow is None else flow
    hull = (hull @ motion[:, :2].T + motion[:, 2]).astype(np.float32)
    center, area = motion @ [*center, 1], track.area * float(motion[0, 0] ** 2 + motion[0, 1] ** 2)

    # 2. Correct by color or, if that fails, coast on the flow.
    histogram, sparse_histogram, coasting_s = track.histogram(), track.sparse_histogram, 0.0
    if match := _color_match(hull, area, histogram, now):
        hull, measured_histogram = match
        area += min(step_s / TUNING.area_time_constant_s, 1.0) * (cv2.contourArea(hull) - area)
        error = np.array(_centroid(hull)) - center
        relative_error = np.hypot(*error) / (TUNING.snap_distance * area**0.5 + 1)
        gain = 1.0 if flow is None else step_s / TUNING.position_time_constant_s + relative_error**2
        center += min(gain, 1.0) * error
        learning_rate = np.float32(min(step_s / TUNING.color_time_constant_s, 0.1))
        sparse_histogram = _sparse(histogram + learning_rate * (measured_histogram - histogram))
    elif flow is None or (coasting_s := track.coasting_s + step_s) > TUNING.max_coasting_s:
        return None

    x, y = center.tolist()
    if not (0 <= x < now.shape[1] and 0 <= y < now.shape[0]):
        return None
    velocity = (x - track.center[0]) / step_s, (y - track.center[1]) / step_s
    return Track(_as_points(hull), (x, y), area, sparse_histogram, velocity, coasting_s)


def _lies_still(hull: Float32Array, before: WorkingFrame, now: WorkingFrame) -> bool:
    window = _window_around(hull, TUNING.margin_px)
    old, new = before.picture[window], now.picture[window]
    if not new.size:
        return False
    return bool(np.count_nonzero(color_difference(old, new) > TUNING.min_difference) < TUNING.min_changed_pixels)


def _similarity_transform(
    hull: Float32Array, before: WorkingFrame, now: WorkingFrame, expected_shift: Floats
) -> Floats | None:
    """(2, 3): the shift, rotation and scaling that most of the object's corners share, or None if they share none.

    The corners are tracked by optical flow, filtered by a forward-backward check, and fitted by RANSAC.
    """
    inside = masks.from_polygon(hull, before.shape)
    if not inside.any():
        return None
    window = masks.window_around(masks.bounding_rect(inside), 0)
    corners = cv2.goodFeaturesToTrack(
        before.gray[window], TUNING.max_corners, qualityLevel=0.05, minDistance=4, mask=inside[window].astype(np.uint8)
    )
    if corners is None or len(corners) < TUNING.min_corners:
        return None
    starts = (corners.reshape(-1, 2) + _origin(window)).astype(np.float32)
    ends = _lucas_kanade(starts, before, now, starts + expected_shift)
    round_trips = _lucas_kanade(ends, now, before, ends - expected_shift) - starts
    reliable = np.hypot(*round_trips.T) < TUNING.max_round_trip_px
    if reliable.sum() < TUNING.min_corners:
        return None
    motion, inliers = cv2.estimateAffinePartial2D(
        starts[reliable], ends[reliable], ransacReprojThreshold=TUNING.inlier_px
    )
    if motion is None or inliers.sum() < max(TUNING.min_corners, len(starts) / 2):
        return None
    scale = np.hypot(*motion[0, :2])
    return np.asarray(motion, np.float64) if 1 / TUNING.max_scale_step < scale < TUNING.max_scale_step else None


def _lucas_kanade(points: Float32Array, source: WorkingFrame, target: WorkingFrame, guesses: Floats) -> Float32Array:
    """(points, 2): where points of the source frame are in the target frame. The search starts at the guesses."""
    found = cv2.calcOpticalFlowPyrLK(
        source.gray,
        target.gray,
        points,
        guesses.astype(np.float32),
        winSize=(TUNING.flow_window_px, TUNING.flow_window_px),
        maxLevel=2,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )[0]
    return np.asarray(found, np.float32).reshape(-1, 2)


def _color_match(
    predicted_hull: Float32Array, area: float, histogram: Float32Array, now: WorkingFrame
) -> tuple[Float32Array, Float32Array] | None:
    """The hull and the histogram of a region near the prediction that has the object's colors and about its area.

    The backprojection is against the object's surroundings. So colors that also occur there, such as the arm's, count
    for little.
    """
    window = _window_around(predicted_hull, max(TUNING.search_margin * area**0.5, TUNING.min_search_margin_px))
    bins, origin = now.bins[window], _origin(window)
    if min(bins.shape) < 2:
        return None
    inside = masks.from_polygon(predicted_hull - origin, bins.shape)
    near = masks.dilated(inside, TUNING.margin_px)
    probability = backprojection(bins, histogram, color_histogram(bins, ~near))
    foreground = masks.holes_filled(np.asarray(cv2.blur(probability, (3, 3))) > TUNING.min_probability)
    foreground = masks.opened(foreground, max(round(TUNING.shadow_radius * masks.inradius(inside)), 1))

    def candidates() -> Iterator[BoolArray]:
        """First the foreground at the prediction, and then, in case the object swerved, the nearest blobs."""
        overlapping = masks.connected_to(foreground, inside)
        yield overlapping
        yield overlapping & near
        predicted_center = _centroid(predicted_hull - origin)
        blobs = masks.components(foreground, min_share=0.2)
        yield from sorted(blobs, key=lambda blob: dist(_centroid(masks.convex_hull(blob)), predicted_center))

    def is_plausible(region: BoolArray) -> bool:
        pixels = int(np.count_nonzero(region))
        hull_area = cv2.contourArea(masks.convex_hull(region)) if pixels else 0.0
        has_the_size = TUNING.min_area_ratio * area < hull_area < TUNING.max_area_ratio * area
        return has_the_size and pixels > TUNING.min_solidity * hull_area

    if (region := next(filter(is_plausible, candidates()), None)) is None:
        return None
    return masks.convex_hull(region) + origin, color_histogram(bins, region & near)


def _window_around(hull: Float32Array, margin: float) -> masks.Window:
    left, top, width, height = cv2.boundingRect(hull)
    return masks.window_around((left, top, width, height), margin)


def _origin(window: masks.Window) -> Float32Array:
    """The x and y of a window's top left corner."""
    return np.array([window[1].start, window[0].start], np.float32)


def _sparse(histogram: Float32Array) -> dict[int, float]:
    kept = np.flatnonzero(histogram > TUNING.min_stored_bin)
    return dict(zip(kept.tolist(), histogram[kept].astype(np.float64).round(5).tolist(), strict=True))


def _as_points(hull: Float32Array) -> list[Point]:
    return [(x, y) for x, y in hull.astype(np.float64).round(2).tolist()]


def _centroid(hull: Float32Array) -> Point:
    """The center of mass of a polygon, or its first vertex if it has no area."""
    moments = cv2.moments(hull)
    x, y = (moments["m10"] / area, moments["m01"] / area) if (area := moments["m00"]) else hull[0].tolist()
    return x, y
