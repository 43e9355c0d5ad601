"""What may be a moving object: it is where two frames differ, is no arm, and stands out from its surroundings."""

from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import BoolArray
from kinestream.stages.tracker.views import View, change_between
from kinestream.vision import masks
from kinestream.vision.arms import held_things
from kinestream.vision.palettes import distinctness, ownership, palette

LEAST_CHANGE, NOISE_MARGIN = 20, 5  # a pixel changed if it passes both, in levels and in median differences
LEAST_CHANGED_PIXELS, MOST_CHANGED = 25, 0.45  # a larger share is the lights, a cut, or the camera itself moving
GAP = 7  # changes this close are of one thing: a plain object changes only along its edges
OWNED = 0.8
LEAST_AREA, MOST_SHARE, LEAST_SOLID = 70, 0.45, 0.7  # in pixels, of the frame, and of its own hull
LEAST_STIRRED = 0.35  # the share of its outline that changed
LEAST_HAND = 0.04  # the moving skin beside an object, against its area
LEAST_DISTINCT, LEAST_DISTINCT_ALONE = 0.55, 0.72  # more is asked of an object with no hand to be seen


class Mover(NamedTuple):
    merit: float
    thing: BoolArray
    in_hand: bool


def movers(before: View, now: View) -> list[Mover]:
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
                hand = masks.reached(masks.opened(owned & ~thing & now.skin, 1), masks.grown(thing, 3))
                in_hand = bool(hand.sum() >= LEAST_HAND * thing.sum())
                things.append(Mover(_merit(thing, in_hand, stirred, now), thing, in_hand))
    return sorted((found for found in things if found.merit), key=lambda found: -found.merit)


def _changed(before: View, now: View) -> BoolArray | None:
    change = change_between(before.picture, now.picture)
    if np.count_nonzero(change > LEAST_CHANGE) < LEAST_CHANGED_PIXELS:
        return None
    changed = np.asarray(change > max(LEAST_CHANGE, NOISE_MARGIN * float(np.median(change[::3, ::3]))))
    return changed if changed.sum() >= LEAST_CHANGED_PIXELS and changed.mean() < MOST_CHANGED else None


def _merit(thing: BoolArray, in_hand: bool, stirred: BoolArray, now: View) -> float:
    """0 if it is no object that moves. The place that one has left changed too, but looks like its surroundings."""
    area = int(thing.sum())
    if not LEAST_AREA <= area <= MOST_SHARE * thing.size or area < LEAST_SOLID * cv2.contourArea(masks.hull_of(thing)):
        return 0.0
    moved = float(stirred[masks.grown(thing, 1) & ~thing].mean())
    distinct = distinctness(now.shades, thing)
    if moved < LEAST_STIRRED or distinct < (LEAST_DISTINCT if in_hand else LEAST_DISTINCT_ALONE):
        return 0.0
    return float(moved * distinct * area**0.5)
