"""Separates a hand-held object from the hand, the arm and the sleeve, by skin color and by shape.

Saliency and motion both give one region that covers the object and the arm together. The detector needs the object
alone to name its shape, and the tracker needs it to find its center. Three cues tell them apart:

- Skin lies in a fixed range of colors.
- A sleeve has the colors that the region has where it meets the border of the picture.
- An arm is long and thin, so an object that has the color of skin still shows as a bulge.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream.vision import masks
from kinestream.vision.color_histograms import color_bins, region_backprojection


@dataclass(frozen=True)
class ArmRemovalTuning:
    # These ranges, in OpenCV's 8-bit HSV, cover skin of every tone. They also cover brown and orange objects, so skin
    # color never decides alone.
    skin_hues: tuple[tuple[int, int], ...] = ((0, 15), (165, 180))  # Hue wraps around at red, so there are two ranges.
    skin_saturations: tuple[int, int] = (30, 185)  # This leaves out grays and vivid colors.
    skin_values: tuple[int, int] = (45, 255)  # This leaves out pixels that are nearly black.

    # The shadow along an arm is removed by an opening whose radius is this share of the picture's longer side.
    shadow_radius: float = 0.015
    # A sleeve's colors are sampled in a band along the border, as wide as this share of the picture's shorter side.
    sleeve_band: float = 0.1
    min_object_share: float = 0.1  # An object takes up at least this share of the region.
    min_limb_elongation: float = 5.5  # A limb's area is more than this many times its squared inradius. A disc has π.
    min_bare_skin_share: float = 0.8  # More than this share of a bare arm has the color of skin.
    bulge_ratio: float = 1.25  # A bulge is the part of a limb that is within this factor of its greatest thickness.

    # Thresholds on the backprojection of a part's colors.
    min_hand_probability: float = 0.75  # Above this, a pixel has the hand's colors and not the background's.
    min_sleeve_probability: float = 0.3  # Above this, a pixel has the sleeve's colors.
    min_probability_in_bulge: float = 0.35  # Above this, a pixel inside a bulge belongs to the object.
    min_probability_beside_bulge: float = 0.7  # Above this, a pixel outside the bulge belongs to the object too.

    # Two pieces are one object, divided by a finger, if they pass both of these.
    min_merged_region_share: float = 0.9  # The whole region fills more than this share of their joint convex hull.
    min_merged_piece_share: float = 0.55  # The two pieces themselves fill more than this share of it.


TUNING = ArmRemovalTuning()


def skin_mask(picture: ImageArray) -> BoolArray:
    """The pixels of an RGB picture that have the color of skin."""
    hsv = cv2.cvtColor(cv2.GaussianBlur(picture, (3, 3), 0), cv2.COLOR_RGB2HSV)
    bounds = (np.array([hues, TUNING.skin_saturations, TUNING.skin_values]).T for hues in TUNING.skin_hues)
    return np.asarray(np.any([cv2.inRange(hsv, low.copy(), high.copy()) for low, high in bounds], axis=0))


def with_bare_arm(region: BoolArray, picture: ImageArray) -> BoolArray:
    """Extends a region that contains a hand by the connected pixels that have that hand's colors."""
    radius = _shadow_radius(region)
    hand = masks.opened(region & skin_mask(picture), radius)
    if not hand.any():
        return region
    hand_colored = region_backprojection(color_bins(picture), hand, ~region) > TUNING.min_hand_probability
    return region | masks.connected_to(masks.opened(hand_colored | hand, radius), hand)


def held_objects(region: BoolArray, picture: ImageArray) -> list[BoolArray]:
    """The objects that are left of a region when its skin and its sleeve are removed, largest first.

    Each object's mask includes the fingers that lie over it. If nothing is left, the object may have the color of
    skin itself, so it is then looked for by its thickness.
    """
    radius, border, skin = _shadow_radius(region), masks.border(region.shape, 2), skin_mask(picture)
    sleeveless = region & ~_sleeve(region, picture)

    def objects_in(remainder: BoolArray) -> list[BoolArray]:
        pieces = masks.components(masks.opened(remainder, radius), min_share=0.1)
        objects = _merged([piece for piece in pieces if not (piece & border).any()], region, 2 * radius)
        return objects if objects and objects[0].sum() >= TUNING.min_object_share * region.sum() else []

    if objects := objects_in(sleeveless & ~skin):
        return objects
    return objects_in(_object_at_bulge(sleeveless, picture) if _is_limb(sleeveless) else sleeveless)


def is_bare_arm(region: BoolArray, picture: ImageArray) -> bool:
    """Whether the region's largest component is long, thin and mostly skin."""
    return any(
        _is_limb(largest) and skin_mask(picture)[largest].mean() > TUNING.min_bare_skin_share
        for largest in masks.components(region, max_count=1)
    )


def _is_limb(region: BoolArray) -> bool:
    return bool(region.sum() > TUNING.min_limb_elongation * masks.inradius(region) ** 2)


def _object_at_bulge(limb: BoolArray, picture: ImageArray) -> BoolArray:
    """The part of a limb that is clearly thicker than the rest, with the connected pixels that share its colors.

    The mask is empty if the limb is about equally thick everywhere.
    """
    bulge = masks.opened(limb, max(round(masks.inradius(limb) / TUNING.bulge_ratio), 1))
    if _is_limb(bulge):
        return np.zeros_like(limb)
    probability = region_backprojection(color_bins(picture), bulge, limb & ~masks.dilated(bulge, 2))
    threshold = np.where(bulge, TUNING.min_probability_in_bulge, TUNING.min_probability_beside_bulge)
    return masks.connected_to(limb & (probability > threshold), bulge)


def _shadow_radius(region: BoolArray) -> int:
    return max(round(TUNING.shadow_radius * max(region.shape)), 1)


def _sleeve(region: BoolArray, picture: ImageArray) -> BoolArray:
    """The place where the region enters the picture, with the connected pixels that share its colors."""
    entry = region & masks.border(region.shape, max(round(TUNING.sleeve_band * min(region.shape)), 2))
    entry = masks.connected_to(entry, masks.border(region.shape, 2))
    if not entry.any():
        return entry
    sleeve_colored = region_backprojection(color_bins(picture), entry, region & ~entry) > TUNING.min_sleeve_probability
    return masks.connected_to(masks.closed(region & sleeve_colored, 1) | entry, entry)


def _merged(pieces: list[BoolArray], region: BoolArray, closing_radius: int) -> list[BoolArray]:
    """Merges the pieces into which fingers divide an object, and gives each object back the pixels that they cover."""
    objects: list[BoolArray] = []
    for piece in pieces:
        for index, earlier in enumerate(objects):
            both = earlier | piece
            hull = masks.hull_filled(both)
            if (
                (hull & region).sum() > TUNING.min_merged_region_share * hull.sum()
                and both.sum() > TUNING.min_merged_piece_share * hull.sum()
            ):
                objects[index] = both
                break
        else:
            objects.append(piece)
    return [masks.hull_filled(merged) & masks.closed(region, closing_radius) for merged in objects]
