"""Synthetic pictures and clips of objects that are shown to a camera, or waved in front of it."""

from functools import cache

import numpy as np

from kinestream import Clip
from kinestream.paths.samples import draw, perform
from kinestream.vision.props import Prop, texture
from tests.support.drawings import rng

FPS = 25
CUP = Prop("white", 4, width=0.65, held=True)
BALL = Prop("red", 40, radius=0.13)
RED_TRIANGLE = Prop("red", 3, radius=0.2)
WALL = texture("clouds", rng(), (70, 110, 95))
PLAIN = np.full_like(WALL, 110)


def clip_of(*scenes, fps=FPS, stream=None):
    """Joins scenes into a clip. Each is either a list of frames, or a still picture and its duration in seconds."""
    lists = [scene if isinstance(scene, list) else [scene[0]] * round(scene[1] * fps) for scene in scenes]
    frames = [frame for pictures in lists for frame in pictures]
    return Clip(np.arange(len(frames)) / fps, frames, stream=stream)


def shown(prop, background=WALL):
    return prop.draw(background, 0.6, 0.5)


# Each object is in view for a second, and 0 is an empty scene. A stored snapshot was taken during this clip.
SHOW = clip_of(
    *((shown(p, PLAIN) if p else PLAIN, 1) for p in (0, CUP, BALL, RED_TRIANGLE, 0, RED_TRIANGLE)), stream="s"
)


def waving(corners, seed=0, fps=FPS):
    """A hand's path through the corners, in the middle of the picture, with a rest at each end."""
    random = rng(seed)
    path = perform([draw(corners, random, duration_s=1.6, rate_hz=fps)], random, rest_s=0.8, rate_hz=fps)
    x, y = ((axis - (axis.max() + axis.min()) / 2) / 2 for axis in (path.x, path.y))
    return path.replace(x=0.62 + x, y=0.5 + y)


def waved(corners, prop=CUP, background=WALL, stream=None, **options):
    """A clip of the prop along the `waving` path. It rotates as it moves sideways, and grows as it rises."""
    path = waving(corners, **options)
    clip = prop.film(background, path.t, path.x, path.y, path.x[0] - path.x, 0.5 + path.y)
    return Clip(clip.t, clip.frames, stream=stream)


@cache
def grain(number):
    return rng(number).normal(0, 4, (240, 320, 1)).astype(np.float32)


def grainy(clip):
    """The clip with sensor noise added."""
    frames = [np.clip(frame + grain(number % 7), 0, 255).astype(np.uint8) for number, frame in enumerate(clip.frames)]
    return Clip(clip.t, frames, stream=clip.stream)
