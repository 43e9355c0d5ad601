"""A drawn person, filmed from any side. The demo, the tests and the matcher's invented background use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinestream.arrays import Floats, ImageArray
from kinestream.vision.video import Clip

# A pose gives angles in radians, 0 when standing, and `ahead` in body heights. A limb's joints have _left and _right.
Pose = Mapping[str, float]
Movement = Callable[[float], Pose]  # of its progress, from 0 to 1

SIDES = {"left": 1, "right": -1}
_LIMB_JOINTS = {"hip": 0.7, "knee": 0.9, "shoulder": 1.8, "elbow": 1.8, "spread": 1.5}
# Each joint, and how far it turns in everyday movement.
JOINTS = {"lean": 0.6, "tilt": 0.3} | {f"{j}_{side}": turn for j, turn in _LIMB_JOINTS.items() for side in SIDES}
THIGH, SHIN, TRUNK, UPPER_ARM, FOREARM, HEAD = 0.245, 0.245, 0.32, 0.17, 0.19, 0.07
_FINE = 4  # OpenCV draws at a sixteenth of a pixel


def _ease(progress: float) -> float:
    return float(np.sin(np.clip(progress, 0, 1) * np.pi / 2) ** 2)


def walk(progress: float) -> Pose:
    stride, pose = min(8 * progress, 8 - 8 * progress, 1.0), {"ahead": 1.4 * progress - 0.7}
    for side, sign in SIDES.items():
        swing, lift = sign * stride * np.sin(4 * np.pi * progress), sign * stride * np.cos(4 * np.pi * progress)
        pose |= {f"hip_{side}": 0.5 * swing, f"knee_{side}": 0.9 * max(lift, 0), f"shoulder_{side}": -0.5 * swing}
    return pose


def sit(progress: float) -> Pose:
    down, reach = _ease(progress), np.sin(np.pi * progress)
    limbs = {"hip": 1.55 * down, "knee": 1.7 * down, "shoulder": 0.3 * down + 0.4 * reach, "elbow": 0.8 * down}
    return {"lean": 0.6 * reach, "ahead": -0.2 * down} | {f"{j}_{side}": limbs[j] for j in limbs for side in SIDES}


def kick(progress: float) -> Pose:
    up, out = _ease(2.5 * min(progress, 1 - progress)), _ease(1 - 5 * abs(progress - 0.5))
    return {"hip_right": 1.4 * up, "knee_right": 1.5 * up * (1 - out), "lean": -0.25 * up, "shoulder_left": 0.7 * up}


def wave(progress: float) -> Pose:
    up = _ease(5 * min(progress, 1 - progress))
    return {"spread_right": up * (2.2 + 0.5 * np.sin(8 * np.pi * progress))}


MOVEMENTS: dict[str, Movement] = {"walk": walk, "sit": sit, "kick": kick, "wave": wave}


@dataclass(frozen=True)
class Studio:
    """Where the camera stands, and what it sees."""

    azimuth_deg: float = 90.0  # 0 is in front of the person, 90 at their side
    elevation_deg: float = 10.0
    size: tuple[int, int] = (192, 144)
    height: float = 0.6  # of the person, as a share of the frame's
    seed: int = 0  # for the room and the clothes

    def film(self, acts: Sequence[tuple[Movement, float]], rest_s: float = 0.3, fps: float = 25.0) -> Clip:
        """Movements, each with its seconds, and a rest around each. Between two, the film cuts to the next start."""
        random = np.random.default_rng(self.seed)
        coarse = random.uniform(120, 220, (5, 7, 1)) + random.uniform(-20, 20, (5, 7, 3))
        room = np.asarray(cv2.resize(coarse.astype(np.uint8), self.size, interpolation=cv2.INTER_NEAREST), np.uint8)
        clothes = random.uniform(20, 110, (4, 3))
        poses = [
            movement(float(np.clip(t / seconds, 0, 1)))
            for movement, seconds in acts
            for t in np.arange(-rest_s, seconds + rest_s, 1 / fps)
        ]
        return Clip(np.arange(len(poses)) / fps, [self._draw(pose, room, clothes) for pose in poses])

    def _draw(self, pose: Pose, room: ImageArray, clothes: Floats) -> ImageArray:
        azimuth, elevation = np.radians([self.azimuth_deg, self.elevation_deg])
        right = np.array([np.cos(azimuth), 0, -np.sin(azimuth)])
        toward = np.array([np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)])
        view = np.array([right, np.cross(right, toward), toward]).T  # to across, down and nearness
        frame, pixels = room.copy(), self.height * self.size[1]
        parts = [((np.array(ends) - [0, 0.5, 0]) @ view, width, garment) for ends, width, garment in _body(pose)]
        for ends, width, garment in sorted(parts, key=lambda part: part[0][:, 2].sum()):
            nearer = pixels / (1 - ends[:, 2:] / 5)
            start, end = ((ends[:, :2] * nearer + np.array(self.size) / 2) * 2**_FINE).round().astype(int).tolist()
            cv2.line(
                frame, start, end, clothes[garment].tolist(), max(round(width * nearer.mean()), 1), cv2.LINE_AA, _FINE
            )
        return frame


def _body(pose: Pose) -> list[tuple[tuple[Floats, Floats], float, int]]:
    """Each part's ends, width and garment. x is to the person's left, y up and z ahead; the lower foot is at y = 0."""

    def hanging(length: float, forward: float, outward: float = 0.0) -> Floats:
        in_plane = length * np.cos(forward)
        return np.array([in_plane * np.sin(outward), -in_plane * np.cos(outward), length * np.sin(forward)])

    angle = dict.fromkeys((*JOINTS, "ahead"), 0.0) | dict(pose)
    neck = -hanging(TRUNK, -angle["lean"], angle["tilt"])
    parts = [((0.1 * neck, 0.85 * neck), 0.18, 0), ((1.3 * neck, 1.35 * neck), 2 * HEAD, 3)]
    lowest = 0.0
    for side, sign in SIDES.items():
        hip, shoulder = np.array([0.05 * sign, 0, 0]), 0.95 * neck + [0.11 * sign, 0, 0]
        kicked, raised, spread = angle[f"hip_{side}"], angle[f"shoulder_{side}"], sign * (0.1 + angle[f"spread_{side}"])
        knee, elbow = hip + hanging(THIGH, kicked), shoulder + hanging(UPPER_ARM, raised, spread)
        foot = knee + hanging(SHIN, kicked - angle[f"knee_{side}"])
        hand = elbow + hanging(FOREARM, raised + angle[f"elbow_{side}"], spread)
        parts += [
            ((hip, knee), 0.09, 1),
            ((knee, foot), 0.07, 1),
            ((shoulder, elbow), 0.06, 2),
            ((elbow, hand), 0.05, 3),
        ]
        lowest = min(lowest, foot[1])
    place = np.array([0, -lowest, angle["ahead"]])
    return [((start + place, end + place), width, garment) for (start, end), width, garment in parts]
