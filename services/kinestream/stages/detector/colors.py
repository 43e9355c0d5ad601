"""Color naming: gives a region one of eleven basic color names, by a vote of its pixels in HSV."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream_schemas.objects import Color


@dataclass(frozen=True)
class ColorTuning:
    """Saturation and value run from 0 to 1. The white level is the value of the picture's brightest pixels."""

    # The hue, in degrees, at which each color ends. Red begins again where pink ends.
    hue_limits: tuple[tuple[Color, float], ...] = (
        ("red", 17),
        ("orange", 43),
        ("yellow", 70),
        ("green", 170),
        ("blue", 255),
        ("purple", 310),
        ("pink", 338),
    )
    min_saturation: float = 0.14  # A pixel is chromatic, which means that it has a hue, only above this saturation.
    tint_allowance: float = 0.16  # A bright pixel needs up to this much more, because white takes on the light's tint.
    min_chroma: float = 0.07  # It also needs this much saturation × value, because black takes on the sensor's tint.
    min_chromatic_share: float = 0.25  # An object with a smaller share of chromatic pixels is black, gray or white.
    max_brown_value: float = 0.56  # Orange that is darker than this is brown.
    max_pink_saturation: float = 0.4  # Red that is paler than this, and as bright as white, is pink.
    max_black_value: float = 0.27  # An achromatic pixel that is darker than this is black.
    min_white_value: float = 0.68  # An achromatic pixel that is at least this bright is white.
    min_white_level: float = 0.4  # The white level is at least this, which limits how much a dim picture is brightened.
    exposure_exponent: float = 0.4  # Values are divided by this power of the white level. 1 would correct in full.


TUNING = ColorTuning()

_HUE_NAMES = [name for name, _ in TUNING.hue_limits]
_HUE_LIMITS = [limit for _, limit in TUNING.hue_limits]


def color_of(picture: ImageArray, mask: BoolArray) -> Color:
    """The name of the dominant hue under the mask; or black, gray or white, if few of its pixels have a hue."""
    white_level = max(float(np.percentile(picture[::2, ::2].max(axis=2), 99.5)) / 255, TUNING.min_white_level)
    blurred = np.asarray(cv2.blur(picture, (3, 3)))
    hue, saturation, value = cv2.cvtColor(blurred[mask][None] / np.float32(255), cv2.COLOR_RGB2HSV)[0].T
    corrected_value = value / white_level**TUNING.exposure_exponent
    saturated = saturation > TUNING.min_saturation + TUNING.tint_allowance * value / white_level
    chromatic = saturated & (saturation * value / white_level > TUNING.min_chroma)

    if chromatic.mean() < TUNING.min_chromatic_share:
        achromatic_names: tuple[Color, ...] = ("black", "gray", "white")
        votes = np.bincount(np.digitize(corrected_value, (TUNING.max_black_value, TUNING.min_white_value)))
        return achromatic_names[int(votes.argmax())]

    hue_bins = np.digitize(hue, _HUE_LIMITS) % len(_HUE_LIMITS)
    winner = int(np.bincount(hue_bins, weights=saturation * chromatic).argmax())
    name, voters = _HUE_NAMES[winner], chromatic & (hue_bins == winner)
    if name == "orange" and np.median(value[voters]) < TUNING.max_brown_value:
        return "brown"
    if (
        name == "red"
        and np.median(saturation[voters]) < TUNING.max_pink_saturation
        and np.median(corrected_value[voters]) > TUNING.min_white_value
    ):
        return "pink"
    return name
