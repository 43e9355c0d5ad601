"""The actor, cut out of a frame."""

import cv2
import numpy as np

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.matcher.actor import Box
from kinestream.vision.change import tone

SIDE = 64


def crop(picture: ImageArray, box: Box, white: float) -> Float32Array:
    """(SIDE, SIDE) tones. Where the box leaves the frame, the frame's edge is drawn out."""
    zoom = box.side / SIDE
    steps = max(round(zoom), 1)  # sampled this much finer and then averaged, so that stripes do not alias
    size, step = SIDE * steps, zoom / steps
    corner = step * (size - 1) / 2
    to_frame = np.array([[step, 0, box.x - corner], [0, step, box.y - corner]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(
        picture.astype(np.float32), to_frame, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return tone(np.asarray(cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.float32), white)
