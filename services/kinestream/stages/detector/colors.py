"""Names an object's color."""

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream_schemas.objects import Color

# The hue, in degrees, at which each color ends.
HUES: dict[Color, float] = {
    "red": 17,
    "orange": 43,
    "yellow": 70,
    "green": 170,
    "blue": 255,
    "purple": 310,
    "pink": 338,
}
# A pixel has a hue if its saturation passes this, which is more for a bright one: white takes on the light's tint.
LEAST_SATURATION, TINT = 0.14, 0.16
LEAST_CHROMA = 0.07  # black takes on the sensor's
LEAST_COLORED = 0.25  # the share of such pixels in an object that has a color
BROWN_VALUE, PINK_SATURATION = 0.56, 0.4  # a darker orange is brown, and a paler red, if it is bright, is pink
BLACK_VALUE, WHITE_VALUE = 0.27, 0.68
DARKEST_WHITE, ADAPTATION = 0.4, 0.4  # a dim picture is brightened, this much of the way to white


def color_of(picture: ImageArray, mask: BoolArray) -> Color:
    """The commonest hue; or white, gray or black, if little of the object has a hue."""
    white = max(float(np.percentile(picture[::2, ::2].max(axis=2), 99.5)) / 255, DARKEST_WHITE)
    smooth = np.asarray(cv2.blur(picture, (3, 3)))
    hue, saturation, level = cv2.cvtColor(smooth[mask][None] / np.float32(255), cv2.COLOR_RGB2HSV)[0].T
    value = level / white**ADAPTATION
    colored = (saturation > LEAST_SATURATION + TINT * level / white) & (saturation * level / white > LEAST_CHROMA)
    if colored.mean() < LEAST_COLORED:
        plain: tuple[Color, ...] = ("black", "gray", "white")
        return plain[int(np.bincount(np.digitize(value, (BLACK_VALUE, WHITE_VALUE))).argmax())]
    bands = np.digitize(hue, list(HUES.values())) % len(HUES)
    band = int(np.bincount(bands, saturation * colored).argmax())
    name, own = list(HUES)[band], colored & (bands == band)
    if name == "orange" and np.median(level[own]) < BROWN_VALUE:
        return "brown"
    if name == "red" and np.median(saturation[own]) < PINK_SATURATION and np.median(value[own]) > WHITE_VALUE:
        return "pink"
    return name
