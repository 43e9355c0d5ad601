"""Deeply salient shape detection, or DSSD (Li, Li, Jiang, Xiao, Tang and Tan, 2022), for one picture.

1. A saliency method gives a coarse map of what stands out (`saliency.py`).
2. The map is refined to a mask and cleaned by morphology (`crf.py`).
3. An arm that holds the object is removed, and so is anything else that would distort its convex hull.
4. The number of the hull's edges names the shape (`shapes.py`), and the pixels name the color (`colors.py`).
"""

from dataclasses import dataclass, field

import numpy as np

from kinestream.arrays import BoolArray, Float32Array, ImageArray
from kinestream.stages.detector.colors import color_of
from kinestream.stages.detector.crf import segment
from kinestream.stages.detector.saliency import Saliency
from kinestream.stages.detector.shapes import shape_of
from kinestream.vision import masks
from kinestream.vision.arm_removal import held_objects, is_bare_arm, with_bare_arm
from kinestream.vision.color_histograms import color_bins, surround_contrast
from kinestream.vision.convex_core import convex_core
from kinestream.vision.pictures import MAX_SIDE
from kinestream.vision.resizing import resized, scaled
from kinestream_schemas.objects import Box, Color, Shape


@dataclass(frozen=True)
class DssdTuning:
    """Pixels are those of the picture after it is scaled to `MAX_SIDE`."""

    # A narrower picture has no object. An object covers at least half a square of this side, and the margin of the
    # crop around it is at least this wide.
    min_side_px: int = 16
    min_score: float = 0.3  # A region whose colors differ less than this from its surroundings is not an object.
    max_border_share: float = 0.4  # A region that covers more of the picture's border is a wall or a floor.

    max_crop_share: float = 0.25  # If the crop around an object is at most this share of the picture, it is run again.
    crop_margin: float = 0.25  # The margin of that crop, as a share of the object's longer side.

    max_arm_entry: float = 0.4  # An arm covers less of the border than this share of the picture's shorter side.
    max_arm_thickness: float = 1.5  # An arm is less than this many times as thick as the object that it holds.
    max_grip_share: float = 0.35  # A hand touches less than this share of the object's outline.
    min_arm_area: float = 0.1  # An arm that does not reach the border has more than this share of the object's area.


TUNING = DssdTuning()


@dataclass(frozen=True, eq=False)
class Detection:
    """The salient object of a picture."""

    shape: Shape
    color: Color
    score: float  # How much its colors differ from those just outside it, from 0 to 1.
    method: str  # The name of the saliency method that found it.
    box: Box
    mask: BoolArray = field(repr=False)  # (height, width). It also covers any other object that is about as salient.
    hull: Float32Array = field(repr=False)  # (vertices, 2): x and y, as shares of the picture's width and height.

    @property
    def label(self) -> str:
        return f"{self.color} {self.shape}"


def detect(image: ImageArray, saliency: Saliency) -> Detection | None:
    """The largest salient object in an RGB image of any size, or None if the scene is empty."""
    picture = scaled(image, MAX_SIDE)
    if min(picture.shape[:2]) < TUNING.min_side_px or not (regions := _salient_regions(picture, saliency)):
        return None
    largest = regions[0] = _without_arm(regions[0], picture)
    score = surround_contrast(color_bins(picture), largest)
    if (
        score < TUNING.min_score
        or largest.sum() < TUNING.min_side_px**2 / 2
        or largest[masks.border(picture.shape)].mean() > TUNING.max_border_share
    ):
        return None
    core = convex_core(largest)
    hull, size = masks.convex_hull(core), np.array(picture.shape[1::-1])
    left, top, width, height = (np.array(masks.bounding_rect(core)) / np.tile(size, 2)).round(4).tolist()
    mask = resized(np.any(regions, axis=0).astype(np.uint8) * 255, image.shape[1], image.shape[0]) > 127
    return Detection(
        shape=shape_of(hull),
        color=color_of(picture, core),
        score=round(score, 3),
        method=saliency.name,
        box=Box(left=left, top=top, width=width, height=height),
        mask=mask,
        hull=((hull + 0.5) / size).astype(np.float32),
    )


def _salient_regions(picture: ImageArray, saliency: Saliency) -> list[BoolArray]:
    """The salient regions, largest first.

    A map is too coarse for the outline of a small object. So a second map is computed on a crop around such an object,
    and the mean of the two maps is segmented.
    """
    if (whole_map := saliency(picture)) is None or not (regions := segment(picture, whole_map)):
        return []
    rect = masks.bounding_rect(np.any(regions, axis=0))
    window = masks.window_around(rect, max(TUNING.crop_margin * max(rect[2:]), TUNING.min_side_px))
    crop = picture[window]
    if crop.size > TUNING.max_crop_share * picture.size or (crop_map := saliency(crop)) is None:
        return regions
    summed = resized(whole_map, *picture.shape[1::-1])[window] + resized(crop_map, *crop.shape[1::-1])
    mask = np.zeros(picture.shape[:2], bool)
    mask[window] = np.any(segment(crop, summed / 2), axis=0)
    return masks.components(mask)


def _without_arm(region: BoolArray, picture: ImageArray) -> BoolArray:
    """The held object alone, if the rest of the region looks like an arm. Otherwise the region is unchanged.

    An arm is not much thicker than the object, and touches only a part of its outline. It either enters the picture
    through a narrow stretch of the border, or is bare.
    """
    extended = with_bare_arm(region, picture)
    border_pixels = (extended & masks.border(region.shape)).sum()
    if border_pixels >= TUNING.max_arm_entry * min(region.shape) or not (objects := held_objects(extended, picture)):
        return region
    held = objects[0]
    arm, outline = masks.opened(extended & ~held, 2), masks.dilated(held, 3) & ~held
    is_arm = (
        masks.inradius(arm) < TUNING.max_arm_thickness * masks.inradius(held)
        and arm[outline].mean() < TUNING.max_grip_share
        and (border_pixels or (arm.sum() > TUNING.min_arm_area * held.sum() and is_bare_arm(arm, picture)))
    )
    return held if is_arm else region
