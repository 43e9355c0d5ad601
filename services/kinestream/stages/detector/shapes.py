"""Shape naming by polygon approximation: counts the edges of an object's convex hull.

The hull of a mask has many tiny edges. So the count is the smallest n for which an n-gon around the hull has hardly
more area than the hull itself.
"""

from dataclasses import dataclass
from typing import get_args

import cv2
import numpy as np

from kinestream.arrays import Float32Array
from kinestream_schemas.objects import Shape


@dataclass(frozen=True)
class ShapeTuning:
    # For each n, the share by which the n-gon's area may exceed the hull's. For comparison, a triangle around a circle
    # is 65% larger than the circle, and a heptagon is 7% larger.
    max_excess_areas: tuple[tuple[int, float], ...] = ((3, 0.25), (4, 0.13), (5, 0.05), (6, 0.028), (7, 0.016))
    # A shape is also plausible if it is the answer when those limits are multiplied or divided by up to this factor.
    ambiguity_factor: float = 1.7


TUNING = ShapeTuning()

_SHAPES: tuple[Shape, ...] = get_args(Shape)  # They are in the order of their number of edges.


def shape_of(hull: Float32Array, leniency: float = 1.0) -> Shape:
    """Three edges are a triangle, four a rectangle, five to seven a polygon, and more a circle.

    Viewing a shape at a slant does not change the ratios of areas, so an ellipse is a circle, and a diamond is a
    rectangle. `leniency` multiplies the limits on the excess area, so a larger one gives fewer edges.

    >>> shape_of(np.array([[0, 0], [9, 0], [12, 4], [3, 4]], np.float32))
    'rectangle'
    """
    area = cv2.contourArea(hull)
    for edges, max_excess in TUNING.max_excess_areas:
        if _enclosing_area(hull, edges) <= (1 + leniency * max_excess) * area:
            return "triangle" if edges == 3 else "rectangle" if edges == 4 else "polygon"
    return "circle"


def plausible_shapes(hull: Float32Array) -> tuple[Shape, ...]:
    """Every shape that the hull could be taken for. A bottle, for example, may be a rectangle, polygon or circle."""
    leniencies = TUNING.ambiguity_factor, 1 / TUNING.ambiguity_factor
    first, last = (_SHAPES.index(shape_of(hull, leniency)) for leniency in leniencies)
    return _SHAPES[first : last + 1]


def _enclosing_area(hull: Float32Array, edges: int) -> float:
    """The area of a tight polygon around the hull with that many edges, or infinity if OpenCV finds none."""
    if len(hull) <= edges:
        return cv2.contourArea(hull)
    polygon = cv2.approxPolyN(hull[:, None], edges)
    # Where the hull has parallel edges, `approxPolyN` can return a polygon that cuts through it.
    encloses = all(cv2.pointPolygonTest(polygon, vertex, measureDist=True) > -1 for vertex in hull.tolist())
    return cv2.contourArea(polygon) if encloses and polygon.size == 2 * edges else np.inf
