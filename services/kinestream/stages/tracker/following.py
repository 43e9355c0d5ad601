"""Follows an object from one frame to the next.

Optical flow says how it shifted, turned and grew, which is smooth but drifts, and fails on a plain or blurred
object. Its colors say where it is, which is rough but never drifts. Each covers for the other.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import dist

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Float32Array, Floats
from kinestream.stages.tracker.holds import Hold, as_points, center_of, sparse
from kinestream.stages.tracker.views import View, change_between
from kinestream.vision import masks
from kinestream.vision.palettes import ownership, palette

STILL, STILL_PIXELS = 8, 4  # it lies still if fewer pixels changed by so many levels
CORNERS, LEAST_CORNERS, WINDOW = 24, 6, (9, 9)
ROUND_TRIP, AGREEMENT, MOST_GROWTH = 1.0, 1.5, 1.25  # pixels, pixels, and in one step
REACH, LEAST_REACH = 1.2, 32  # how far from where it is expected it is looked for: in its sizes, and in pixels
SLACK = 3  # how far its outline may spread in one step, beyond the flow
OWNED = 0.62
FRINGE = 0.25  # of its thickness: what is thinner is the shadow along the arm
AREAS, LEAST_SOLID = (0.5, 1.7), 0.55  # colors count if they span so much of its area, and fill so much of that
LEAST_PULL_S, FULL_PULL = 0.3, 0.2  # colors correct flow in about this time, or at once if so many sizes off
GROWTH_S, LEARNING_S = 0.4, 3.0  # how soon its area and its colors follow what is seen
MOST_DOUBT_S = 0.7  # flow alone is trusted for this long


def follow(hold: Hold, before: View, now: View, step_s: float) -> Hold | None:
    """None if it is lost."""
    outline, center = np.array(hold.outline, np.float32), np.array(hold.center)
    if _lies_still(outline, before, now):
        return replace(hold, velocity=(0.0, 0.0))
    flow = _flow(outline, before, now, np.array(hold.velocity) * step_s)
    motion = np.c_[np.eye(2), np.array(hold.velocity) * step_s] if flow is None else flow
    outline = (outline @ motion[:, :2].T + motion[:, 2]).astype(np.float32)
    center, area = motion @ [*center, 1], hold.area * float(motion[0, 0] ** 2 + motion[0, 1] ** 2)

    own, colors, doubt_s = hold.palette(), hold.colors, 0.0
    if sighting := _by_color(outline, area, own, now):
        outline, seen = sighting
        area += min(step_s / GROWTH_S, 1.0) * (cv2.contourArea(outline) - area)
        miss = np.array(center_of(outline)) - center
        pull = 1.0 if flow is None else step_s / LEAST_PULL_S + (np.hypot(*miss) / (FULL_PULL * area**0.5 + 1)) ** 2
        center += min(pull, 1.0) * miss
        colors = sparse(own + np.float32(min(step_s / LEARNING_S, 0.1)) * (seen - own))
    elif flow is None or (doubt_s := hold.doubt_s + step_s) > MOST_DOUBT_S:
        return None
    x, y = center.tolist()
    if not (0 <= x < now.shape[1] and 0 <= y < now.shape[0]):
        return None
    velocity = (x - hold.center[0]) / step_s, (y - hold.center[1]) / step_s
    return Hold(as_points(outline), (x, y), area, colors, velocity, doubt_s)


def _lies_still(outline: Float32Array, before: View, now: View) -> bool:
    """Its colors would make it tremble."""
    left, top, width, height = cv2.boundingRect(outline)
    window = masks.around((left, top, width, height), SLACK)
    old, new = before.picture[window], now.picture[window]
    return bool(new.size and np.count_nonzero(change_between(old, new) > STILL) < STILL_PIXELS)


def _flow(outline: Float32Array, before: View, now: View, guess: Floats) -> Floats | None:
    """(2, 3): the similarity that most of the object's corners share, if there is one (Lucas and Kanade)."""
    inside = masks.filled(outline, before.shape)
    if not inside.any():
        return None
    window = masks.around(masks.box_of(inside), 0)
    corners = cv2.goodFeaturesToTrack(before.gray[window], CORNERS, 0.05, 4, mask=inside[window].astype(np.uint8))
    if corners is None or len(corners) < LEAST_CORNERS:
        return None
    starts = (corners.reshape(-1, 2) + _corner(window)).astype(np.float32)
    ends = _chased(starts, before, now, starts + guess)
    returned = np.hypot(*(_chased(ends, now, before, ends - guess) - starts).T) < ROUND_TRIP
    if returned.sum() < LEAST_CORNERS:
        return None
    motion, agreeing = cv2.estimateAffinePartial2D(starts[returned], ends[returned], ransacReprojThreshold=AGREEMENT)
    if motion is None or agreeing.sum() < max(LEAST_CORNERS, len(starts) / 2):
        return None
    return np.asarray(motion, np.float64) if 1 / MOST_GROWTH < np.hypot(*motion[0, :2]) < MOST_GROWTH else None


def _chased(points: Float32Array, source: View, target: View, guesses: Floats) -> Float32Array:
    found = cv2.calcOpticalFlowPyrLK(
        source.gray,
        target.gray,
        points,
        guesses.astype(np.float32),
        winSize=WINDOW,
        maxLevel=2,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )[0]
    return np.asarray(found, np.float32).reshape(-1, 2)


def _by_color(
    expected: Float32Array, area: float, own: Float32Array, now: View
) -> tuple[Float32Array, Float32Array] | None:
    """Its outline and its palette. Colors that are also around it count for little, and so the arm's do."""
    left, top, width, height = cv2.boundingRect(expected)
    window = masks.around((left, top, width, height), max(REACH * area**0.5, LEAST_REACH))
    shades, corner = now.shades[window], _corner(window)
    if min(shades.shape) < 2:
        return None
    inside = masks.filled(expected - corner, shades.shape)
    near = masks.grown(inside, SLACK)
    likelihood = ownership(own, palette(shades, ~near))[shades]
    owned = masks.solid(np.asarray(cv2.blur(likelihood, (3, 3))) > OWNED)
    owned = masks.opened(owned, max(round(FRINGE * masks.thickness(inside)), 1))

    def fits(region: BoolArray) -> bool:
        covered = int(np.count_nonzero(region))
        spanned = cv2.contourArea(masks.hull_of(region)) if covered else 0.0
        return AREAS[0] * area < spanned < AREAS[1] * area and covered > LEAST_SOLID * spanned

    def patches() -> Iterator[BoolArray]:
        """Where it was expected; or, if it swerved, the nearest patch of its colors."""
        yield (touched := masks.reached(owned, inside))
        yield touched & near
        goal = center_of(expected - corner)
        yield from sorted(masks.parts(owned, 0.2), key=lambda patch: dist(center_of(masks.hull_of(patch)), goal))

    if (region := next(filter(fits, patches()), None)) is None:
        return None
    return masks.hull_of(region) + corner, palette(shades, region & near)


def _corner(window: tuple[slice, slice]) -> Float32Array:
    return np.array([window[1].start, window[0].start], np.float32)
