"""What the tracker knows of the object that it follows."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Float32Array
from kinestream.stages.tracker.views import View
from kinestream.vision import masks
from kinestream.vision.palettes import SHADES, palette

Point = tuple[float, float]  # x, and y downward

RAREST_COLOR = 5e-4  # a rarer one is not kept


@dataclass(frozen=True, slots=True)
class Hold:
    outline: list[Point]  # convex
    center: Point
    area: float  # as it has been of late
    colors: dict[int, float]  # its palette's bins that are not empty
    velocity: Point = (0.0, 0.0)  # a second
    doubt_s: float = 0.0  # for so long its colors have not shown where it is

    @classmethod
    def of(cls, region: BoolArray, view: View) -> Self:
        """Fingers that lie over the object are no part of its colors."""
        bare = region & ~view.skin
        colors = palette(view.shades, bare if bare.sum() > region.sum() / 2 else region)
        hull = masks.hull_of(region)
        return cls(as_points(hull), center_of(hull), cv2.contourArea(hull), sparse(colors))

    def palette(self) -> Float32Array:
        dense = np.zeros(np.prod(SHADES), np.float32)
        dense[list(self.colors)] = list(self.colors.values())
        return dense


def sparse(colors: Float32Array) -> dict[int, float]:
    bins = np.flatnonzero(colors > RAREST_COLOR)
    return dict(zip(bins.tolist(), colors[bins].astype(np.float64).round(5).tolist(), strict=True))


def as_points(outline: Float32Array) -> list[Point]:
    return [(x, y) for x, y in outline.astype(np.float64).round(2).tolist()]


def center_of(outline: Float32Array) -> Point:
    moments = cv2.moments(outline)
    x, y = (moments["m10"] / area, moments["m01"] / area) if (area := moments["m00"]) else outline[0].tolist()
    return x, y
