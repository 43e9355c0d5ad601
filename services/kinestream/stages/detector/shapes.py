"""Names a shape by the edges of its convex hull."""

from typing import get_args

import cv2
import numpy as np

from kinestream.arrays import Float32Array
from kinestream_schemas.objects import Shape

# A hull has n edges if an n-gon around it is no more than this much larger. Around a circle, a triangle
# is 65% larger, and a heptagon 7%.
SLACK = {3: 0.25, 4: 0.13, 5: 0.05, 6: 0.028, 7: 0.016}
DOUBT = 1.7  # a count that changes within this factor of the slack is in doubt

_SHAPES: tuple[Shape, ...] = get_args(Shape)


def shape_of(hull: Float32Array, leniency: float = 1.0) -> Shape:
    """Three edges are a triangle, four a rectangle, five to seven a polygon, and more a circle.

    Areas keep their ratios under a slant, so an ellipse is a circle, and a diamond a rectangle.

    >>> shape_of(np.array([[0, 0], [9, 0], [12, 4], [3, 4]], np.float32))
    'rectangle'
    """
    area = cv2.contourArea(hull)
    edges = next((n for n, slack in SLACK.items() if _enclosing_area(hull, n) <= (1 + leniency * slack) * area), 8)
    return "triangle" if edges == 3 else "rectangle" if edges == 4 else "polygon" if edges < 8 else "circle"


def shapes_like(hull: Float32Array) -> tuple[Shape, ...]:
    """All that it might be taken for, as a bottle is a rectangle, a polygon or an oval."""
    fewest, most = (_SHAPES.index(shape_of(hull, leniency)) for leniency in (DOUBT, 1 / DOUBT))
    return _SHAPES[fewest : most + 1]


def _enclosing_area(hull: Float32Array, edges: int) -> float:
    if len(hull) <= edges:
        return cv2.contourArea(hull)
    polygon = cv2.approxPolyN(hull[:, None], edges)
    # Where edges are parallel, contracting one gives a polygon that cuts through the hull.
    encloses = all(cv2.pointPolygonTest(polygon, corner, measureDist=True) > -1 for corner in hull.tolist())
    return cv2.contourArea(polygon) if encloses and polygon.size == 2 * edges else np.inf
