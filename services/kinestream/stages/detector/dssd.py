"""Deeply salient shape detection (Li, Li, Jiang, Xiao, Tang and Tan, 2022).

Saliency, morphology, the convex hull, and a count of its edges.
"""

from dataclasses import dataclass, field

import numpy as np

from kinestream.arrays import BoolArray, Float32Array, ImageArray
from kinestream.stages.detector.colors import color_of
from kinestream.stages.detector.outlines import outlined
from kinestream.stages.detector.saliency import Saliency
from kinestream.stages.detector.shapes import shape_of
from kinestream.vision import masks
from kinestream.vision.arms import held_things, is_bare_arm, with_bare_arm
from kinestream.vision.cores import core_of
from kinestream.vision.palettes import distinctness, shades_of
from kinestream.vision.pictures import SIDE
from kinestream.vision.resizing import resized, scaled
from kinestream_schemas.objects import Box, Color, Shape

LEAST_SIDE = 16  # in pixels, of a picture at the working size, and of an object in it
CLOSER_BELOW, CLOSER_MARGIN = 0.25, 0.25  # an object in less than this share of the picture gets a second look
LEAST_SCORE = 0.3
WIDEST_ARM, THICKEST_ARM = 0.4, 1.5  # against the picture's shorter side, and against the object
LEAST_ARM = 0.1  # against the object's area
MOST_GRIPPED = 0.35  # of the object's outline
MOST_AT_EDGE = 0.4  # a region that takes more of the picture's edge is a wall or a floor


@dataclass(frozen=True, eq=False)
class Detection:
    """The salient object of a picture."""

    shape: Shape
    color: Color
    score: float  # how far its colors are from those just outside it, in 0..1
    method: str  # the saliency that found it
    box: Box
    mask: BoolArray = field(repr=False)  # (height, width). It also holds any other object that is about as salient.
    hull: Float32Array = field(repr=False)  # (corners, 2): x and y, as shares of the picture

    @property
    def label(self) -> str:
        return f"{self.color} {self.shape}"


def detect(image: ImageArray, saliency: Saliency) -> Detection | None:
    """`image` is RGB, of any size. None if the scene is empty."""
    picture = scaled(image, SIDE)
    if min(picture.shape[:2]) < LEAST_SIDE or not (regions := _salient_regions(picture, saliency)):
        return None
    regions[0] = _without_arm(regions[0], picture)
    core, edge = core_of(regions[0]), masks.rim(picture.shape)
    score = distinctness(shades_of(picture), regions[0])
    if score < LEAST_SCORE or regions[0].sum() < LEAST_SIDE**2 / 2 or regions[0][edge].mean() > MOST_AT_EDGE:
        return None
    hull, size = masks.hull_of(core), np.array(picture.shape[1::-1])
    left, top, width, height = (np.array(masks.box_of(core)) / np.tile(size, 2)).round(4).tolist()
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
    if (far := saliency(picture)) is None or not (regions := outlined(picture, far)):
        return []
    box = masks.box_of(np.any(regions, axis=0))
    window = masks.around(box, max(CLOSER_MARGIN * max(box[2:]), LEAST_SIDE))
    crop = picture[window]
    if crop.size > CLOSER_BELOW * picture.size or (near := saliency(crop)) is None:
        return regions
    both = resized(far, *picture.shape[1::-1])[window] + resized(near, *crop.shape[1::-1])
    mask = np.zeros(picture.shape[:2], bool)
    mask[window] = np.any(outlined(crop, both / 2), axis=0)
    return masks.parts(mask)


def _without_arm(region: BoolArray, picture: ImageArray) -> BoolArray:
    """An arm is no thicker than what it holds. It is bare, or comes in from the edge and is narrow there."""
    whole = with_bare_arm(region, picture)
    if (contact := (whole & masks.rim(region.shape)).sum()) < WIDEST_ARM * min(region.shape):
        for thing in held_things(whole, picture)[:1]:
            arm, outline = masks.opened(whole & ~thing, 2), masks.grown(thing, 3) & ~thing
            slim = masks.thickness(arm) < THICKEST_ARM * masks.thickness(thing) and arm[outline].mean() < MOST_GRIPPED
            if slim and (contact or (arm.sum() > LEAST_ARM * thing.sum() and is_bare_arm(arm, picture))):
                return thing
    return region
