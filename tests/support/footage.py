"""Clips of a drawn person, and an engine that has been taught their actions."""

import os
import shutil
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

from kinestream import Clip, Engine
from kinestream.library.data_folder import DataFolder
from kinestream.vision.figures import MOVEMENTS, Studio
from kinestream_schemas.topics import DEFAULT_PREFIX

MODELS = Path(os.environ["TEST_SCRATCH"], "models")  # shared by the workers of one run
SECONDS = {"walk": 2.4, "kick": 1.3, "sit": 1.6, "wave": 2.5}
ACTIONS = ["walk", "kick", "sit"]
UNSEEN = {"azimuth_deg": 305, "elevation_deg": 20, "height": 0.55, "seed": 7}


def film(labels, rest_s=0.8, fps=25, pace=1.0, **studio):
    """A clip of these actions. By default its viewpoint and its room are those of no taught example."""
    acts = [(MOVEMENTS[label], SECONDS[label] / pace) for label in labels]
    return Studio(**UNSEEN | studio).film(acts, rest_s, fps)


@cache
def action_examples():
    sides = enumerate((25, 90, 155))
    studios = [{"azimuth_deg": side, "elevation_deg": 10, "height": 0.6, "seed": room} for room, side in sides]
    return [(label, film([label], rest_s=0.3, **studio)) for studio in studios for label in ACTIONS]


@cache
def action_engine(method="fused"):
    """An engine that knows the ACTIONS. Tests share it, so do not teach it more."""
    engine = Engine(method=method, cache=MODELS)
    for label, clip in action_examples():
        engine.teach(label, clip)
    return engine


def lend_model(data, prefix=DEFAULT_PREFIX):
    """Gives a data folder the watcher's model, which its services would take seconds to fit again."""
    action_engine().classify(action_examples()[0][1])
    shutil.copytree(MODELS, DataFolder(data, prefix).models, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tmp*"))


def changed(clip, change):
    """The clip with `change(frame, t)` applied to each frame."""
    frames = [change(frame, t) for t, frame in clip.timed_frames()]
    return Clip(clip.t, [np.clip(frame, 0, 255).astype(np.uint8) for frame in frames])


def named(clip, stream):
    return Clip(clip.t, clip.frames, stream=stream)


def labels(events):
    return [event.label for event in events]


def write_video(file, clip, rotation=0):
    """`rotation` is the flag that a phone sets, in degrees counterclockwise; the frames are stored turned back."""
    frames = [np.ascontiguousarray(np.rot90(frame, -rotation // 90)) for frame in clip.frames]
    with av.open(file, "w") as container:
        height, width, _ = frames[0].shape
        video = container.add_stream("libx264", width=width, height=height, options={"preset": "ultrafast"})
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            video.set_display_rotation(rotation)
        for t, pixels in zip(clip.t, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = round(1000 * t)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return file
