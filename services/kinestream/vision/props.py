"""Synthetic scenes: a colored polygon, optionally held in a hand, on a textured background.

The demo, the tests and the benchmarks use them in place of photographs, since their true shapes and paths are known.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import Floats, ImageArray
from kinestream.vision.video import Clip
from kinestream_schemas.objects import Color

# The RGB value in which each color is drawn.
PAINTS: dict[Color, tuple[int, int, int]] = {
    "red": (205, 35, 35),
    "orange": (240, 140, 25),
    "yellow": (235, 215, 45),
    "green": (45, 165, 65),
    "blue": (40, 75, 205),
    "purple": (135, 55, 175),
    "pink": (245, 140, 185),
    "brown": (115, 70, 35),
    "white": (242, 242, 238),
    "gray": (125, 125, 128),
    "black": (22, 22, 25),
}
TEXTURES = ("grain", "clouds", "stripes", "checks", "blots", "wood", "bricks")
SKIN = (214, 160, 128)  # The RGB value of the hand and the forearm.
SLEEVE = (60, 80, 120)  # The RGB value of the sleeve.
_SHIFT = 4  # OpenCV is given coordinates with this many fractional bits, so that a prop can move by less than a pixel.


def texture(
    name: str, random: np.random.Generator, base: Floats | tuple[int, int, int], size: tuple[int, int] = (320, 240)
) -> ImageArray:
    """Draws one of the `TEXTURES` around an RGB `base` color, at a random angle, scale and contrast."""

    def noise(grain: float, channels: int = 1) -> Floats:
        coarse = random.normal(size=(int(size[1] / grain) + 2, int(size[0] / grain) + 2, channels))
        return np.reshape(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), (size[1], size[0], channels))

    (y, x, _), angle, period = np.indices((size[1], size[0], 1)), random.uniform(0, np.pi), random.uniform(5, 22)
    u, v = (x * np.cos(angle) + y * np.sin(angle)) / period, (y * np.cos(angle) - x * np.sin(angle)) / period
    patterns: dict[str, Callable[[], ArrayLike]] = {
        "grain": lambda: noise(1, 3),
        "clouds": lambda: sum(map(noise, (2, 5, 12, 30))) / 2,
        "stripes": lambda: 1.3 * np.sin(2 * np.pi * u),
        "checks": lambda: np.sign(np.sin(np.pi * u) * np.sin(np.pi * v)),
        "blots": lambda: noise(period, 3),
        "wood": lambda: np.sin(3 * u + 2 * noise(40)) + 0.4 * noise(2),
        "bricks": lambda: 0.4 * noise(4) - 2.0 * ((v % 1 < 2 / period) | ((u + v // 1) % 2 < 2 / period)),
    }
    return np.asarray(np.clip(np.add(base, random.uniform(12, 35) * np.asarray(patterns[name]())), 0, 255), np.uint8)


@dataclass(frozen=True)
class Prop:
    """A regular polygon to draw. Lengths and positions are in heights of the picture, and y points up."""

    color: Color
    edges: int  # A large number, such as 40, gives a circle.
    radius: float = 0.16
    width: float = 1.0  # The polygon is stretched sideways by this factor.
    held: bool = False  # Whether it is held by an arm that comes in from the bottom right.

    def draw(self, background: ImageArray, x: float, y: float, angle: float = 0.0, scale: float = 1.0) -> ImageArray:
        """A copy of the background with the prop on it, centered at (x, y) and rotated by `angle` radians."""
        picture, height = background.copy(), len(background)
        radius, rotation = scale * self.radius, np.exp(1j * angle)

        def pixels(place: complex) -> tuple[int, int]:
            return round((place.real * height - 0.5) * 2**_SHIFT), round(((1 - place.imag) * height - 0.5) * 2**_SHIFT)

        def limb(start: complex, end: complex, thickness: float, paint: tuple[int, int, int]) -> None:
            cv2.line(picture, pixels(start), pixels(end), paint, max(round(thickness * height), 1), cv2.LINE_AA, _SHIFT)

        center = complex(x, y)
        grip = center + 0.7 * radius * self.width * rotation
        if self.held:
            wrist, shoulder = grip + scale * (0.12 - 0.06j), complex(1.3 * picture.shape[1] / height, -0.3)
            limb(wrist, shoulder, 0.08 * scale, SKIN)
            limb(wrist + 0.3 * (shoulder - wrist), shoulder, 0.11 * scale, SLEEVE)
            limb(grip, wrist, 0.11 * scale, SKIN)
        corners = radius * np.exp(2j * np.pi * (np.arange(self.edges) + 0.5) / self.edges)
        outline = [pixels(center + rotation * complex(self.width * corner.real, corner.imag)) for corner in corners]
        cv2.fillPoly(picture, [np.array(outline, np.int32)], PAINTS[self.color], cv2.LINE_AA, _SHIFT)
        if self.held:
            limb(grip, (grip + center) / 2, 0.03 * scale, SKIN)
        return picture

    def film(self, background: ImageArray, t: Floats, *pose: Floats) -> Clip:
        """Draws a frame for each time in `t`. `pose` holds arrays of x and y, and optionally of angle and scale."""
        return Clip(t, [self.draw(background, *place) for place in zip(*pose, strict=True)])
