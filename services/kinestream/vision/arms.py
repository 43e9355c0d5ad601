"""Tells an object from the arm that holds it."""

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream.vision import masks
from kinestream.vision.palettes import ownership, palette, shades_of

# Skin of every tone, in OpenCV's HSV. Brown and orange things fall in it too, so it never decides alone.
SKIN_HUES, SKIN_SATURATIONS, SKIN_VALUES = ((0, 15), (165, 180)), (30, 185), (45, 255)
ROOT = 0.1  # of the picture's shorter side: so much of an arm, from the edge, shows its colors
LEAST_SHARE = 0.1  # of the region, for an object
LIMB = 5.5  # a region is long if its area is so many squares of its thickness; a disc has π
BARE, BULGE = 0.8, 1.25  # the share of skin in a bare arm, and how much thicker an object is than it
HANDS_OWN, SLEEVES_OWN, BULKS_OWN = 0.75, 0.3, (0.35, 0.7)  # how much a color must be theirs; in a bulge, and out
FILLED, UNCOVERED = 0.9, 0.55  # of two pieces' hull: the region's share, and their own
FRINGE = 0.015  # of its longer side: what is thinner is the shadow along an arm


def skin_in(picture: ImageArray) -> BoolArray:
    hsv = cv2.cvtColor(cv2.GaussianBlur(picture, (3, 3), 0), cv2.COLOR_RGB2HSV)
    bounds = (np.array([hues, SKIN_SATURATIONS, SKIN_VALUES]).T for hues in SKIN_HUES)
    return np.asarray(np.any([cv2.inRange(hsv, low.copy(), high.copy()) for low, high in bounds], axis=0))


def with_bare_arm(region: BoolArray, picture: ImageArray) -> BoolArray:
    """A region that holds a hand, and whatever of that hand's colors leads away from it."""
    hand = masks.opened(region & skin_in(picture), _fringe(region))
    if not hand.any():
        return region
    shades = shades_of(picture)
    alike = ownership(palette(shades, hand), palette(shades, ~region))[shades] > HANDS_OWN
    return region | masks.reached(masks.opened(alike | hand, _fringe(region)), hand)


def held_things(region: BoolArray, picture: ImageArray) -> list[BoolArray]:
    """What is left of a region without skin, or a sleeve that comes in from the picture's edge; largest first.

    Each includes the fingers that lie over it. An object that is itself the color of skin is told by its bulk.
    """
    fringe, edge, skin = _fringe(region), masks.rim(region.shape, 2), skin_in(picture)
    bare = region & ~_sleeve(region, picture)

    def things_in(rest: BoolArray) -> list[BoolArray]:
        pieces = masks.parts(masks.opened(rest, fringe), least_share=0.1)
        things = _joined([piece for piece in pieces if not (piece & edge).any()], region, 2 * fringe)
        return things if things and things[0].sum() >= LEAST_SHARE * region.sum() else []

    return things_in(bare & ~skin) or things_in(_bulk(bare, picture) if _is_limb(bare) else bare)


def is_bare_arm(region: BoolArray, picture: ImageArray) -> bool:
    return any(_is_limb(part) and skin_in(picture)[part].mean() > BARE for part in masks.parts(region, most=1))


def _is_limb(region: BoolArray) -> bool:
    return bool(region.sum() > LIMB * masks.thickness(region) ** 2)


def _bulk(limb: BoolArray, picture: ImageArray) -> BoolArray:
    """The part that is clearly thicker than the rest, and what else has its colors and not the rest's."""
    bulge = masks.opened(limb, max(round(masks.thickness(limb) / BULGE), 1))
    thin, shades = limb & ~masks.grown(bulge, 2), shades_of(picture)
    if _is_limb(bulge):
        return np.zeros_like(limb)
    own = ownership(palette(shades, bulge), palette(shades, thin))[shades]
    return masks.reached(limb & (own > np.where(bulge, *BULKS_OWN)), bulge)


def _fringe(region: BoolArray) -> int:
    return max(round(FRINGE * max(region.shape)), 1)


def _sleeve(region: BoolArray, picture: ImageArray) -> BoolArray:
    """Whatever has the colors of the region where it leaves the picture, and is joined to that place."""
    root = region & masks.rim(region.shape, max(round(ROOT * min(region.shape)), 2))
    root = masks.reached(root, masks.rim(region.shape, 2))
    if not root.any():
        return root
    shades = shades_of(picture)
    alike = ownership(palette(shades, root), palette(shades, region & ~root))[shades] > SLEEVES_OWN
    return masks.reached(masks.closed(region & alike, 1) | root, root)


def _joined(pieces: list[BoolArray], region: BoolArray, reach: int) -> list[BoolArray]:
    """A finger may cut an object in two. Pieces are one if the region fills nearly all the space between them."""
    things: list[BoolArray] = []
    for piece in pieces:
        for number, thing in enumerate(things):
            both = masks.filled(masks.hull_of(thing | piece), region.shape)
            if (both & region).sum() > FILLED * both.sum() and (thing | piece).sum() > UNCOVERED * both.sum():
                things[number] = thing | piece
                break
        else:
            things.append(piece)
    return [masks.filled(masks.hull_of(thing), region.shape) & masks.closed(region, reach) for thing in things]
