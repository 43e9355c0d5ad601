"""Small pictures for the console: a path as SVG, a clip's middle frame as JPEG, and a matrix as PNG."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.paths.examples import PEN_DOWN

THUMBNAIL_SIDE = 128  # In pixels. The console shows thumbnails no larger than this.
MAX_PATH_POINTS = 200  # More points would not show at that size.
PATH_SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-62 -62 124 124">'
    '<path d="{path}" fill="none" stroke="#14a38b" stroke-width="5" stroke-linecap="round" stroke-linejoin="round"/>'
    '<circle cx="{x:.0f}" cy="{y:.0f}" r="7" fill="#e8833a"/></svg>'
)


class Picture(NamedTuple):
    data: bytes
    media_type: str

    def url(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self.data).decode()}"


def middle_frame(images: Sequence[bytes]) -> Picture:
    from kinestream.vision.pictures import decode_picture, encode_jpeg

    return Picture(encode_jpeg(decode_picture(images[len(images) // 2], "RGB", THUMBNAIL_SIDE)), "image/jpeg")


def path_picture(trace: Floats) -> Picture:
    """Draws a path in the plane of x and y, with a dot at its start."""
    points = trace[:, 1:3] - (trace[:, 1:3].max(axis=0) + trace[:, 1:3].min(axis=0)) / 2
    points *= np.array([50, -50]) / (np.abs(points).max() or 1)
    shown = np.linspace(0, len(trace) - 1, min(len(trace), MAX_PATH_POINTS)).astype(int)
    lifts = np.diff(np.cumsum(trace[:, PEN_DOWN] == 0)[shown], prepend=0)
    path = "".join(f"{'M' if lift else 'L'}{x:.0f} {y:.0f}" for lift, (x, y) in zip(lifts, points[shown], strict=True))
    return Picture(PATH_SVG.format(path=path, x=points[0, 0], y=points[0, 1]).encode(), "image/svg+xml")


def heatmap(matrix: Floats) -> Picture:
    """Draws a matrix in gray, with its first row at the bottom and its largest value white."""
    from PIL import Image

    levels = np.flipud(255 * matrix / (matrix.max() or 1)).astype(np.uint8)
    Image.fromarray(levels).save(file := BytesIO(), "PNG")
    return Picture(file.getvalue(), "image/png")
