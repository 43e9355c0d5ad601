"""The drawn samples of the demo: what it teaches, and what it then streams."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinestream.client import Client
from kinestream.files.reader import LabelledRecording
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.paths.trajectory import Trajectory
from kinestream.vision import figures
from kinestream.vision.figures import Studio
from kinestream.vision.props import Prop, texture
from kinestream.vision.video import VideoSource

EXAMPLES_PER_GESTURE = 3  # A user is expected to teach about this many.
PERFORMED = ("circle", "zigzag", "star", "check", "triangle")  # The order in which the hand draws them.
SCRIBBLE = ((0, 0), (0.7, 0.2), (0.6, 0.5), (1.4, 0.4), (1.3, 0.1), (1.9, 0.3))  # It is like no taught gesture.
ACTIONS = {"walk": 2.4, "kick": 1.3, "sit": 1.6}  # Each action's length in seconds.
TAUGHT_FROM_DEG = (25, 90, 155)  # The camera's azimuths for the examples.
SEEN_FROM_DEG = 305  # Its azimuth for the stream, which is far from all of those.
DRINK = ((0, 0), (0, 0.6), (-0.15, 0.85), (-0.45, 1), (-0.75, 0.9), (-0.45, 0.7), (-0.6, 0))  # Lift, tip, lower.


@dataclass(frozen=True)
class Samples:
    examples: list[LabelledRecording]
    hand: Trajectory  # It draws the PERFORMED gestures, and a scribble.
    figure: VideoSource  # It performs the ACTIONS.
    cup: VideoSource  # It is shown to the camera, and then waved along DRINK.

    @classmethod
    def drawn(cls) -> Self:
        random = np.random.default_rng(0)
        gestures = {**SHAPES, "drink": np.array(DRINK)}
        examples: list[LabelledRecording] = [
            (name, draw(shape, random)) for name, shape in gestures.items() for _ in range(EXAMPLES_PER_GESTURE)
        ]
        for room, azimuth_deg in enumerate(TAUGHT_FROM_DEG):
            studio = Studio(azimuth_deg, seed=room)
            examples += [(name, studio.film([(figures.MOVEMENTS[name], seconds)])) for name, seconds in ACTIONS.items()]
        acts = [(figures.MOVEMENTS[label], 1.1 * seconds) for label, seconds in ACTIONS.items()]
        figure = Studio(SEEN_FROM_DEG, elevation_deg=25, height=0.5, seed=7).film(acts, rest_s=0.8)
        attempts = [draw(SHAPES[label], random, duration_s=random.uniform(0.9, 1.8)) for label in PERFORMED]
        hand = perform([*attempts[:2], draw(SCRIBBLE, random), *attempts[2:]], random)
        return cls(examples, hand.replace(x=300 * hand.x, y=300 * hand.y), figure, _cup_scene(random))


async def teach(client: Client, examples: list[LabelledRecording]) -> None:
    for label, recording in examples:
        await client.teach(label, recording)
    await client.add_fact("cup", color="white", shape="rectangle", action="drink")


def _cup_scene(random: np.random.Generator) -> VideoSource:
    path = perform([draw(DRINK, random, duration_s=1.6, rate_hz=25)], random, rate_hz=25)
    assert path.t is not None
    cup = Prop("white", edges=4, width=0.65, held=True)
    return cup.film(texture("wood", random, (70, 100, 90)), path.t, 0.85 + path.x / 2, 0.25 + path.y / 2, -path.x)
