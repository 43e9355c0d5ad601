"""Finds an object to follow: what has moved, is no arm, and stands out from what is around it."""

from bisect import bisect_right
from math import dist
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Flags, Floats
from kinestream.tracker.following import follow
from kinestream.tracker.holds import Hold, Point
from kinestream.tracker.views import View, change_between
from kinestream.vision import masks
from kinestream.vision.arms import held_things, skin_in
from kinestream.vision.cores import core_of
from kinestream.vision.palettes import distinctness, ownership, palette

LEAST_CHANGE, NOISE_MARGIN = 20, 5  # a pixel changed if it passes both, in levels and in median differences
MOST_CHANGED = 0.45  # more is the lights, a cut, or the camera itself moving
LEAST_CHANGED_PIXELS, GAP = 25, 7
OWNED = 0.8
LEAST_AREA, MOST_SHARE = 70, 0.45
LEAST_HAND = 0.04  # the moving skin beside an object, against its area
LEAST_DISTINCT, LEAST_DISTINCT_ALONE = 0.55, 0.72  # more is asked of an object with no hand to be seen
LEAST_SOLID = 0.7
FROM_REST, UNDER_WAY_S = 0.5, 0.3
LEAST_STIRRED = 0.35  # the share of its outline that changed
QUICK_S = 0.09  # a quick move is looked for over this time, and then a slow one over all the views
TRIES = 2
LEAST_SHIFT, EXPLAINED = 1.5, 0.8
STAYED = 0.65  # a color is left out if it is so much the likelier among the pixels that stayed

Sighting = tuple[float, Point]  # a time, and the object's center


class _Candidate(NamedTuple):
    merit: float
    thing: Flags
    in_hand: bool


def discover(times: list[float], views: list[View], known: Hold | None) -> tuple[Hold, list[Sighting]] | None:
    """An object other than the known one, as it is in the last view, and its way there."""
    now, quick = views[-1], max(bisect_right(times, times[-1] - QUICK_S) - 1, 0)
    taken = masks.filled(np.array(known.outline, np.float32), now.shape) if known else np.zeros(now.shape, bool)
    for earlier in dict.fromkeys((quick, 0)):
        for _, thing, in_hand in [c for c in _candidates(views[earlier], now) if not (c.thing & taken).any()][:TRIES]:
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


def _moving_part(thing: Flags, shift: Floats, before: View, now: View) -> list[Flags]:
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


def _candidates(before: View, now: View) -> list[_Candidate]:
    """The likeliest first. What moved has colors that are commoner where the picture changed than elsewhere."""
    if (changed := _changed(before, now)) is None:
        return []
    stirred = masks.grown(changed, 2)
    spans = [masks.filled(masks.hull_of(part), now.shape) for part in masks.parts(masks.closed(changed, GAP), 0.1)]
    scene = palette(now.shades, ~np.any(spans, axis=0))
    things = []
    for span in spans[:3]:
        owned = ownership(palette(now.shades, span), scene)[now.shades] > OWNED
        owned = masks.opened(masks.closed(owned, 1), 1)
        for mover in masks.parts(masks.reached(owned, span), 0.3, most=2):
            for thing in held_things(mover, now.picture)[:3]:
                hand = masks.reached(masks.opened(owned & ~thing & skin_in(now.picture), 1), masks.grown(thing, 3))
                in_hand = bool(hand.sum() >= LEAST_HAND * thing.sum())
                things.append(_Candidate(_merit(thing, in_hand, stirred, now), thing, in_hand))
    return sorted((found for found in things if found.merit), key=lambda found: -found.merit)


def _changed(before: View, now: View) -> Flags | None:
    change = change_between(before.picture, now.picture)
    if np.count_nonzero(change > LEAST_CHANGE) < LEAST_CHANGED_PIXELS:
        return None
    changed = np.asarray(change > max(LEAST_CHANGE, NOISE_MARGIN * float(np.median(change[::3, ::3]))))
    return changed if changed.sum() >= LEAST_CHANGED_PIXELS and changed.mean() < MOST_CHANGED else None


def _merit(thing: Flags, in_hand: bool, stirred: Flags, now: View) -> float:
    """0 if it is no object that moves. The place that one has left changed too, but looks like its surroundings."""
    area = int(thing.sum())
    if not LEAST_AREA <= area <= MOST_SHARE * thing.size or area < LEAST_SOLID * cv2.contourArea(masks.hull_of(thing)):
        return 0.0
    moved = float(stirred[masks.grown(thing, 1) & ~thing].mean())
    distinct = distinctness(now.shades, thing)
    if moved < LEAST_STIRRED or distinct < (LEAST_DISTINCT if in_hand else LEAST_DISTINCT_ALONE):
        return 0.0
    return float(moved * distinct * area**0.5)
