"""Draws a jointed stick figure in a room, from any side: forward kinematics, then a perspective projection.

This is geometry only. The caller chooses the joint angles, the camera and the colors. The matcher draws some of its
synthetic negatives with it, so a change to these pixels changes every action model. To change how the demo looks or
moves, edit `figures.py` instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Floats, ImageArray

# Angles in radians by the joint's name. A joint that is left out is at 0, as when standing. The extra key `ahead`
# moves the whole figure forward, in body heights.
JointAngles = Mapping[str, float]

SIDES = {"left": 1, "right": -1}  # The sign of x on each side of the body.
LIMB_JOINTS = ("hip", "knee", "shoulder", "elbow", "spread")  # `spread` swings the arm out sideways.
JOINTS = ("lean", "tilt", *(f"{joint}_{side}" for joint in LIMB_JOINTS for side in SIDES))

SHIRT, TROUSERS, SLEEVES, SKIN = GARMENTS = range(4)  # The rows of an array of colors.
CAMERA_DISTANCE = 5  # In body heights. It sets how much larger the nearer limbs look.
SUBPIXEL_BITS = 4  # OpenCV then places a line to a sixteenth of a pixel.


@dataclass(frozen=True)
class Proportions:
    """The lengths of the body's parts, in body heights."""

    thigh: float = 0.245
    shin: float = 0.245
    trunk: float = 0.32
    upper_arm: float = 0.17
    forearm: float = 0.19
    head_radius: float = 0.07


BODY = Proportions()


class Viewpoint(NamedTuple):
    azimuth_deg: float  # 0 is in front of the figure, and 90 is at its side.
    elevation_deg: float
    height: float  # The figure's height, as a share of the frame's.


class _Segment(NamedTuple):
    """One part of the body, which is drawn as a thick line."""

    ends: Floats  # (2, 3)
    width: float
    garment: int


def draw_tiled_wall(
    random: np.random.Generator, size: tuple[int, int], tiles: tuple[int, int], grays: tuple[float, float], tint: float
) -> ImageArray:
    """An RGB background of `size` (width, height), with `tiles` (rows, columns) of random flat colors.

    Each tile has a level within the range `grays`, from which each channel differs by up to `tint`.
    """
    colors = random.uniform(*grays, (*tiles, 1)) + random.uniform(-tint, tint, (*tiles, 3))
    return np.asarray(cv2.resize(colors.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST), np.uint8)


def draw_figure(background: ImageArray, angles: JointAngles, colors: Floats, viewpoint: Viewpoint) -> ImageArray:
    """A copy of the background with the figure on it. `colors` is (4, 3): an RGB color for each of the GARMENTS."""
    azimuth, elevation = np.radians([viewpoint.azimuth_deg, viewpoint.elevation_deg])
    right = np.array([np.cos(azimuth), 0, -np.sin(azimuth)])
    toward = np.array([np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)])
    to_camera = np.array([right, np.cross(right, toward), toward]).T  # Its axes point right, down and to the camera.
    segments = [part._replace(ends=(part.ends - [0, 0.5, 0]) @ to_camera) for part in _segments(angles)]

    frame, center = background.copy(), np.array(background.shape[1::-1]) / 2
    figure_px = viewpoint.height * len(background)
    # The painter's algorithm: nearer segments are drawn later, so that they cover the others.
    for ends, width, garment in sorted(segments, key=lambda segment: segment.ends[:, 2].sum()):
        scale = figure_px / (1 - ends[:, 2:] / CAMERA_DISTANCE)
        start, end = ((ends[:, :2] * scale + center) * 2**SUBPIXEL_BITS).round().astype(int).tolist()
        thickness = max(round(width * scale.mean()), 1)
        cv2.line(frame, start, end, colors[garment].tolist(), thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return frame


def _segments(angles: JointAngles) -> list[_Segment]:
    """Forward kinematics. x points to the figure's left, y up and z ahead, and the lower foot stands at y = 0."""
    angle = dict.fromkeys((*JOINTS, "ahead"), 0.0) | dict(angles)
    neck = -_hanging(BODY.trunk, -angle["lean"], angle["tilt"])
    parts = [((0.1 * neck, 0.85 * neck), 0.18, SHIRT), ((1.3 * neck, 1.35 * neck), 2 * BODY.head_radius, SKIN)]
    lowest = 0.0
    for side, sign in SIDES.items():
        hip, shoulder = np.array([0.05 * sign, 0, 0]), 0.95 * neck + [0.11 * sign, 0, 0]
        leg, arm, spread = angle[f"hip_{side}"], angle[f"shoulder_{side}"], sign * (0.1 + angle[f"spread_{side}"])
        knee, elbow = hip + _hanging(BODY.thigh, leg), shoulder + _hanging(BODY.upper_arm, arm, spread)
        foot = knee + _hanging(BODY.shin, leg - angle[f"knee_{side}"])
        hand = elbow + _hanging(BODY.forearm, arm + angle[f"elbow_{side}"], spread)
        parts += [
            ((hip, knee), 0.09, TROUSERS),
            ((knee, foot), 0.07, TROUSERS),
            ((shoulder, elbow), 0.06, SLEEVES),
            ((elbow, hand), 0.05, SKIN),
        ]
        lowest = min(lowest, foot[1])
    position = np.array([0, -lowest, angle["ahead"]])
    return [_Segment(np.array(ends) + position, width, garment) for ends, width, garment in parts]


def _hanging(length: float, forward: float, outward: float = 0.0) -> Floats:
    """The vector along a limb that hangs straight down, and is then swung forward and outward by these angles."""
    in_plane = length * np.cos(forward)
    return np.array([in_plane * np.sin(outward), -in_plane * np.cos(outward), length * np.sin(forward)])
