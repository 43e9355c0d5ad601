"""Sample clips of a drawn person who walks, sits, kicks or waves, for the demo, the manual and the tests.

No stage may import this module, so it can be edited without changing anybody's model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinestream.vision.stick_figure import GARMENTS, SIDES, JointAngles, Viewpoint, draw_figure, draw_tiled_wall
from kinestream.vision.video import Clip

Movement = Callable[[float], JointAngles]  # Its argument is the movement's progress, from 0 to 1.


def _ease(progress: float) -> float:
    """Rises from 0 to 1, slowly at both ends."""
    return float(np.sin(np.clip(progress, 0, 1) * np.pi / 2) ** 2)


def walk(progress: float) -> JointAngles:
    stride, pose = min(8 * progress, 8 - 8 * progress, 1.0), {"ahead": 1.4 * progress - 0.7}
    for side, sign in SIDES.items():
        swing, lift = sign * stride * np.sin(4 * np.pi * progress), sign * stride * np.cos(4 * np.pi * progress)
        pose |= {f"hip_{side}": 0.5 * swing, f"knee_{side}": 0.9 * max(lift, 0), f"shoulder_{side}": -0.5 * swing}
    return pose


def sit(progress: float) -> JointAngles:
    down, reach = _ease(progress), np.sin(np.pi * progress)
    limbs = {"hip": 1.55 * down, "knee": 1.7 * down, "shoulder": 0.3 * down + 0.4 * reach, "elbow": 0.8 * down}
    return {"lean": 0.6 * reach, "ahead": -0.2 * down} | {f"{j}_{side}": limbs[j] for j in limbs for side in SIDES}


def kick(progress: float) -> JointAngles:
    up, out = _ease(2.5 * min(progress, 1 - progress)), _ease(1 - 5 * abs(progress - 0.5))
    return {"hip_right": 1.4 * up, "knee_right": 1.5 * up * (1 - out), "lean": -0.25 * up, "shoulder_left": 0.7 * up}


def wave(progress: float) -> JointAngles:
    up = _ease(5 * min(progress, 1 - progress))
    return {"spread_right": up * (2.2 + 0.5 * np.sin(8 * np.pi * progress))}


MOVEMENTS: dict[str, Movement] = {"walk": walk, "sit": sit, "kick": kick, "wave": wave}


@dataclass(frozen=True)
class Studio:
    """A room with a camera in it, which films the drawn person."""

    azimuth_deg: float = 90.0  # 0 is in front of the person, and 90 is at their side.
    elevation_deg: float = 10.0
    size: tuple[int, int] = (192, 144)  # The frame's width and height.
    height: float = 0.6  # The person's height, as a share of the frame's.
    seed: int = 0  # It chooses the colors of the room and the clothes.

    def film(self, acts: Sequence[tuple[Movement, float]], rest_s: float = 0.3, fps: float = 25.0) -> Clip:
        """Films movements in turn, each given with its duration in seconds.

        The person holds still for `rest_s` before and after each one, and then jumps to the start of the next.
        """
        random = np.random.default_rng(self.seed)
        room = draw_tiled_wall(random, self.size, tiles=(5, 7), grays=(120, 220), tint=20)
        clothes = random.uniform(20, 110, (len(GARMENTS), 3))
        viewpoint = Viewpoint(self.azimuth_deg, self.elevation_deg, self.height)
        frames = [
            draw_figure(room, movement(float(np.clip(t / seconds, 0, 1))), clothes, viewpoint)
            for movement, seconds in acts
            for t in np.arange(-rest_s, seconds + rest_s, 1 / fps)
        ]
        return Clip(np.arange(len(frames)) / fps, frames)
