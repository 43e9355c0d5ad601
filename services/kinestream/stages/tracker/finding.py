"""Finds an object to follow: a mover that can be followed back through the last frames, and truly moved."""

from bisect import bisect_right
from math import dist

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Floats
from kinestream.stages.tracker.following import follow
from kinestream.stages.tracker.holds import Hold, Point
from kinestream.stages.tracker.movers import LEAST_AREA, LEAST_CHANGE, movers
from kinestream.stages.tracker.views import View, change_between
from kinestream.vision import masks
from kinestream.vision.cores import core_of
from kinestream.vision.palettes import ownership, palette

QUICK_S = 0.09  # a quick move is looked for over this time, and then a slow one over all the views
TRIES = 2  # movers, for each of those
LEAST_SHIFT, EXPLAINED = 1.5, 0.8  # it moved so far, and undoing that leaves no more than this share of the change
STAYED = 0.65  # a color is left out if it is so much the likelier among the pixels that stayed
FROM_REST, UNDER_WAY_S = 0.5, 0.3  # its first speed against its last, on a way back that is at least so long

Sighting = tuple[float, Point]  # a time, and the object's center


def discover(times: list[float], views: list[View], known: Hold | None) -> tuple[Hold, list[Sighting]] | None:
    """An object other than the known one, as it is in the last view, and its way there."""
    now, quick = views[-1], max(bisect_right(times, times[-1] - QUICK_S) - 1, 0)
    taken = masks.filled(np.array(known.outline, np.float32), now.shape) if known else np.zeros(now.shape, bool)
    for earlier in dict.fromkeys((quick, 0)):
        for _, thing, in_hand in [m for m in movers(views[earlier], now) if not (m.thing & taken).any()][:TRIES]:
            path = _way_back(Hold.of(thing, now), times[earlier:], views[earlier:])
            if mover := _moving_part(thing, np.subtract(path[-1][1], path[0][1]), views[-len(path)], now):
                hold = Hold.of(core_of(mover[0]), now)
                if len(path := _way_back(hold, times, views)) > 2 and (in_hand or not _passes_by(hold, path, now)):
                    return hold, path
    return None


def _way_back(hold: Hold, times: list[float], views: list[View]) -> list[Sighting]:
    """As far back from the last view as it can be followed, in the order of time."""
    path = [(times[-1], hold.center)]
    for number in reversed(range(len(views) - 1)):
        if not (back := follow(hold, views[number + 1], views[number], times[number + 1] - times[number])):
            break
        hold = back
        path.append((times[number], hold.center))
    return path[::-1]


def _passes_by(hold: Hold, path: list[Sighting], now: View) -> bool:
    """A car or a walker comes in from the edge, or is long under way. What is picked up starts from rest."""
    places, third = np.array([center for _, center in path]), len(path) // 3
    start = masks.filled(np.array(hold.outline + places[0] - places[-1], np.float32), now.shape)
    if (start & masks.rim(now.shape, 3)).any():
        return True
    under_way = dist(places[0], places[third]) > FROM_REST * dist(places[-1 - third], places[-1])
    return under_way and path[-1][0] - path[0][0] > UNDER_WAY_S


def _moving_part(thing: BoolArray, shift: Floats, before: View, now: View) -> list[BoolArray]:
    """What an arm passes over changes too, but moving the old picture along makes that no better a match."""
    if np.hypot(*shift) < LEAST_SHIFT:
        return []
    moved = cv2.warpAffine(before.picture, np.c_[np.eye(2), shift], now.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    along, still = (change_between(np.asarray(old, np.uint8), now.picture) for old in (moved, before.picture))
    if along[thing].mean() > EXPLAINED * still[thing].mean():
        return []
    stayed = (still < LEAST_CHANGE / 2) & (along > LEAST_CHANGE)
    alike = ownership(palette(now.shades, thing & stayed), palette(now.shades, thing & ~stayed))[now.shades] > STAYED
    return [part for part in masks.parts(masks.opened(thing & ~alike, 1), most=1) if part.sum() >= LEAST_AREA]
