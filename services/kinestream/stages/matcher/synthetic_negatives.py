"""Synthetic negatives: generated clips of things that move in front of cameras and are not actions.

They show traffic, leaves, screens, a panning camera and a person who fidgets. Every model learns them as background,
so it can reject such movement before the user has taught any `none` clip.

One seeded generator draws them all. Changing a number or the order of the draws therefore changes every model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike
from scipy.interpolate import CubicSpline

from kinestream.arrays import Float32Array
from kinestream.vision.stick_figure import GARMENTS, JOINTS, Viewpoint, draw_figure, draw_tiled_wall
from kinestream.vision.video import TimedFrame


@dataclass(frozen=True)
class NegativesTuning:
    size: tuple[int, int] = (112, 84)  # The width and height of a frame.
    frames: int = 22  # The length of every clip but those of fidgeting, whose length is random.
    step_s: float = 0.08  # The time between frames. It is long enough that thinning would keep them all.


TUNING = NegativesTuning()

# How far each joint turns in everyday movement, in radians. The left and right limbs are alike.
JOINT_RANGES = {"lean": 0.6, "tilt": 0.3, "hip": 0.7, "knee": 0.9, "shoulder": 1.8, "elbow": 1.8, "spread": 1.5}

_CENTER = TUNING.size[0] / 2, TUNING.size[1] / 2
_X, _Y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in TUNING.size))
_FROM_CENTER_X, _FROM_CENTER_Y = np.abs(_X - _CENTER[0]), np.abs(_Y - _CENTER[1])


def synthetic_negatives() -> Iterator[list[TimedFrame]]:
    """Gray clips, which are the same on every call."""
    random = np.random.default_rng(0)
    for scene, clips in ((_traffic, 16), (_fluttering, 6), (_flickering, 2), (_panning, 2), (_fidgeting, 18)):
        for _ in range(clips):
            frames = (np.clip(frame, 0, 255).astype(np.uint8) for frame in scene(random))
            yield [(i * TUNING.step_s, frame) for i, frame in enumerate(frames)]


def _traffic(random: np.random.Generator) -> Iterator[MatLike]:
    """One or two rigid objects cross the view, or come into it from one side."""
    background = _texture(random, contrast=random.uniform(0, 25))
    objects = [_rigid_object(random) for _ in range(random.choice([1, 1, 2]))]
    for layers in zip(*objects, strict=True):
        frame = background
        for surface, opacity in layers:
            frame = frame + (surface - frame) * opacity
        yield frame


def _rigid_object(random: np.random.Generator) -> Iterator[tuple[MatLike, MatLike]]:
    """A textured superellipse that moves in a straight line and turns slowly: its pixels and opacity in each frame."""
    half_width, half_height = random.uniform(7, 24) * np.array([random.uniform(1, 2.4), 1])
    exponent = random.choice([2, 4, 8])
    mask = (_FROM_CENTER_X / half_width) ** exponent + (_FROM_CENTER_Y / half_height) ** exponent < 1
    surface = _texture(random, contrast=random.uniform(10, 70), level=random.choice([40, 70, 190, 230]))
    heading = random.choice([random.uniform(0, 2 * np.pi), random.integers(4) * np.pi / 2])
    direction, speed = np.array([np.cos(heading), np.sin(heading)]), np.exp(random.uniform(0, 1.8))
    turn_deg, nearest_frame = random.normal(0, 0.6), random.uniform(-0.1, 1.1) * TUNING.frames
    offset = random.normal(0, 14, 2)
    for i in range(TUNING.frames):
        warp = cv2.getRotationMatrix2D(_CENTER, -np.degrees(heading) + turn_deg * i, 1.0)
        warp[:, 2] += offset + direction * speed * (i - nearest_frame)
        yield cv2.warpAffine(surface, warp, TUNING.size), cv2.warpAffine(mask.astype(np.float32), warp, TUNING.size)


def _fluttering(random: np.random.Generator) -> Iterator[MatLike]:
    """Leaves, water or a curtain: a texture in which each part oscillates with its own phase."""
    surface, grain = _texture(random, contrast=random.uniform(20, 60)), random.uniform(3, 20)
    amplitude = random.uniform(0.5, 2.5) * (_noise(random, 30) + random.uniform(0, 2)).clip(0, 1)
    phases, rate = 2 * np.array([_noise(random, grain), _noise(random, grain)]), random.uniform(0.3, 1.5)
    for i in range(TUNING.frames):
        dx, dy = (amplitude * np.sin(phases + rate * i * (1 + phases[::-1] / 8))).astype(np.float32)
        yield cv2.remap(surface, _X + dx, _Y + dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _flickering(random: np.random.Generator) -> Iterator[MatLike]:
    """A screen, a flame or a blinking lamp: a rectangle that has new noise in every frame."""
    background, grain = _texture(random, contrast=25), random.uniform(2, 30)
    half_width, half_height = random.uniform(6, 30), random.uniform(6, 24)
    lit = (half_width > _FROM_CENTER_X) & (half_height > _FROM_CENTER_Y)
    for _ in range(TUNING.frames):
        yield background + lit * 30 * _noise(random, grain)


def _panning(random: np.random.Generator) -> Iterator[MatLike]:
    """The camera turns and zooms."""
    surface, (dx, dy), zoom = _texture(random, contrast=30), random.normal(0, 1, 2), random.normal(0, 0.02)
    for i in range(TUNING.frames):
        warp = cv2.getRotationMatrix2D(_CENTER, 0, np.exp(zoom * i))
        warp[:, 2] += dx * i, dy * i
        yield cv2.warpAffine(surface, warp, TUNING.size, borderMode=cv2.BORDER_REFLECT)


def _fidgeting(random: np.random.Generator) -> Iterator[MatLike]:
    """A person moves some joints smoothly through random angles, and sometimes drifts forward or back."""
    moving_share, ahead = random.uniform(0.15, 0.6), random.normal(0, 0.4) * (random.random() < 0.3)
    limits = [JOINT_RANGES[joint.partition("_")[0]] for joint in JOINTS]
    ranges = [limit * random.uniform(0.2, 1) * (random.random() < moving_share) + 0.03 for limit in limits]
    spline = CubicSpline(np.linspace(0, 1, 6), random.random((6, len(JOINTS))) * ranges)
    viewpoint = Viewpoint(*random.uniform((0, 0, 0.55), (360, 30, 0.9)))

    colors = np.random.default_rng(int(random.integers(1000, 2**31)))
    room = draw_tiled_wall(colors, TUNING.size, tiles=(5, 7), grays=(120, 220), tint=20)
    clothes = colors.uniform(20, 110, (len(GARMENTS), 3))

    seconds = random.uniform(1.5, 3.0)
    for progress in np.arange(0, seconds, TUNING.step_s) / seconds:
        angles = dict(zip(JOINTS, spline(progress), strict=True), ahead=ahead * progress)
        yield draw_figure(room, angles, clothes, viewpoint).mean(axis=2, dtype=np.float32)


def _texture(random: np.random.Generator, contrast: float, level: float = 125) -> Float32Array:
    """Blotches with sharp edges, overlaid with a fine grain, around a mean gray `level`."""
    blotches = np.tanh(4 * _noise(random, random.uniform(5, 16)))
    return np.asarray(level + contrast * (blotches + random.uniform(0, 0.6) * _noise(random, 2)), np.float32)


def _noise(random: np.random.Generator, grain: float) -> Float32Array:
    """Gaussian noise that is smooth over `grain` pixels, with a standard deviation near 1."""
    width, height = TUNING.size
    coarse = random.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, TUNING.size, interpolation=cv2.INTER_CUBIC), np.float32)
