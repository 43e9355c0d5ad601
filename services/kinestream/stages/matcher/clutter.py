"""Invented footage of what moves in front of cameras and is no action: traffic, leaves, screens, a pan, fidgeting.

It is learned as background with every library, so that nothing need be taught as `none` to begin with.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from cv2.typing import MatLike
from scipy.interpolate import CubicSpline

from kinestream.arrays import Float32Array, ImageArray
from kinestream.vision.figures import JOINTS, Pose, Studio

WIDTH, HEIGHT = 112, 84
FRAMES, STEP_S = 22, 0.08

_X, _Y = np.meshgrid(np.arange(WIDTH, dtype=np.float32), np.arange(HEIGHT, dtype=np.float32))


def invented_shots() -> Iterator[list[tuple[float, ImageArray]]]:
    """Always the same clips."""
    random = np.random.default_rng(0)
    for scene, clips in ((_passing, 16), (_fluttering, 6), (_flickering, 2), (_panning, 2), (_fidgeting, 18)):
        for _ in range(clips):
            yield [(i * STEP_S, np.clip(frame, 0, 255).astype(np.uint8)) for i, frame in enumerate(scene(random))]


def _passing(random: np.random.Generator) -> Iterator[MatLike]:
    """One or two rigid things cross the view, or come into it from one side."""
    ground = _texture(random, contrast=random.uniform(0, 25))
    things = [_thing(random) for _ in range(random.choice([1, 1, 2]))]
    for layers in zip(*things, strict=True):
        frame = ground
        for surface, cover in layers:
            frame = frame + (surface - frame) * cover
        yield frame


def _thing(random: np.random.Generator) -> Iterator[tuple[MatLike, MatLike]]:
    half_width, half_height = random.uniform(7, 24) * np.array([random.uniform(1, 2.4), 1])
    roundness = random.choice([2, 4, 8])
    cover = (
        np.abs((_X - WIDTH / 2) / half_width) ** roundness + np.abs((_Y - HEIGHT / 2) / half_height) ** roundness < 1
    )
    surface = _texture(random, contrast=random.uniform(10, 70), level=random.choice([40, 70, 190, 230]))
    heading = random.choice([random.uniform(0, 2 * np.pi), random.integers(4) * np.pi / 2])
    way, speed = np.array([np.cos(heading), np.sin(heading)]), np.exp(random.uniform(0, 1.8))
    turn, passes_at = random.normal(0, 0.6), random.uniform(-0.1, 1.1) * FRAMES
    aside = random.normal(0, 14, 2)
    for i in range(FRAMES):
        move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), -np.degrees(heading) + turn * i, 1.0)
        move[:, 2] += aside + way * speed * (i - passes_at)
        yield (
            cv2.warpAffine(surface, move, (WIDTH, HEIGHT)),
            cv2.warpAffine(cover.astype(np.float32), move, (WIDTH, HEIGHT)),
        )


def _fluttering(random: np.random.Generator) -> Iterator[MatLike]:
    """Leaves, water or a curtain."""
    surface, grain = _texture(random, contrast=random.uniform(20, 60)), random.uniform(3, 20)
    reach = random.uniform(0.5, 2.5) * (_noise(random, 30) + random.uniform(0, 2)).clip(0, 1)
    phases, pace = 2 * np.array([_noise(random, grain), _noise(random, grain)]), random.uniform(0.3, 1.5)
    for i in range(FRAMES):
        dx, dy = (reach * np.sin(phases + pace * i * (1 + phases[::-1] / 8))).astype(np.float32)
        yield cv2.remap(surface, _X + dx, _Y + dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _flickering(random: np.random.Generator) -> Iterator[MatLike]:
    """A screen, a flame or a blinking lamp."""
    ground, grain = _texture(random, contrast=25), random.uniform(2, 30)
    lit = (np.abs(_X - WIDTH / 2) < random.uniform(6, 30)) & (np.abs(_Y - HEIGHT / 2) < random.uniform(6, 24))
    for _ in range(FRAMES):
        yield ground + lit * 30 * _noise(random, grain)


def _panning(random: np.random.Generator) -> Iterator[MatLike]:
    """The camera turns and zooms."""
    surface, (dx, dy), zoom = _texture(random, contrast=30), random.normal(0, 1, 2), random.normal(0, 0.02)
    for i in range(FRAMES):
        move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 0, np.exp(zoom * i))
        move[:, 2] += dx * i, dy * i
        yield cv2.warpAffine(surface, move, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def _fidgeting(random: np.random.Generator) -> Iterator[MatLike]:
    """A person moves some joints at random."""
    share, ahead = random.uniform(0.15, 0.6), random.normal(0, 0.4) * (random.random() < 0.3)
    ranges = [reach * random.uniform(0.2, 1) * (random.random() < share) + 0.03 for reach in JOINTS.values()]
    angles = CubicSpline(np.linspace(0, 1, 6), random.random((6, len(JOINTS))) * ranges)

    def fidget(progress: float) -> Pose:
        return dict(zip(JOINTS, angles(progress), strict=True), ahead=ahead * progress)

    azimuth_deg, elevation_deg, height = random.uniform((0, 0, 0.55), (360, 30, 0.9))
    studio = Studio(azimuth_deg, elevation_deg, (WIDTH, HEIGHT), height, seed=int(random.integers(1000, 2**31)))
    for frame in studio.film([(fidget, random.uniform(1.5, 3.0))], rest_s=0, fps=1 / STEP_S).frames:
        yield frame.mean(axis=2, dtype=np.float32)


def _texture(random: np.random.Generator, contrast: float, level: float = 125) -> Float32Array:
    """Patches with sharp edges, and a fine grain."""
    patches = np.tanh(4 * _noise(random, random.uniform(5, 16)))
    return np.asarray(level + contrast * (patches + random.uniform(0, 0.6) * _noise(random, 2)), np.float32)


def _noise(random: np.random.Generator, grain: float) -> Float32Array:
    """Smooth over `grain` pixels, with a deviation near 1."""
    coarse = random.standard_normal((int(HEIGHT / grain) + 2, int(WIDTH / grain) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC), np.float32)
