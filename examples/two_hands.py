"""Prints the index fingertips that MediaPipe finds, as the streams left-hand and right-hand.

Pipe it into `kinestream up --stdin`. It imports nothing from Kinestream, so MediaPipe may have its own environment.
"""

import argparse
import csv
import json
import time
from collections.abc import Iterator
from itertools import permutations
from math import dist
from pathlib import Path

INDEX_FINGERTIP = 8
STREAMS = {"Left": "left-hand", "Right": "right-hand"}
REACH = 0.25  # heights of the frame that a hand may move between two frames

Point = tuple[float, float]
Hand = tuple[str, Point]  # the side that MediaPipe takes it for, and its fingertip


def upright(x: float, y: float, aspect: float) -> Point:
    """A landmark as the person sees it: mirrored, with y up, and both axes in one unit so that a circle stays round."""
    return (1 - x) * aspect, 1 - y


def watched(source: str, model: Path) -> Iterator[tuple[float, list[Hand]]]:
    import cv2
    import mediapipe as mp

    vision, is_file = mp.tasks.vision, Path(source).is_file()
    camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
    if not camera.isOpened():
        raise SystemExit("The video or camera cannot be opened")
    options = vision.HandLandmarkerOptions(mp.tasks.BaseOptions(str(model)), vision.RunningMode.VIDEO, num_hands=2)
    with vision.HandLandmarker.create_from_options(options) as landmarker:
        ms = -1
        while (frame := camera.read()[1]) is not None:
            stamp_ms = camera.get(cv2.CAP_PROP_POS_MSEC) if is_file else 1000 * time.time()
            ms = max(round(stamp_ms), ms + 1)  # MediaPipe refuses a time that does not rise
            image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
            found = landmarker.detect_for_video(image, ms)
            sides = [guesses[0].category_name for guesses in found.handedness]
            tips = [landmarks[INDEX_FINGERTIP] for landmarks in found.hand_landmarks]
            points = [upright(tip.x, tip.y, image.width / image.height) for tip in tips]
            yield ms / 1000, list(zip(sides, points, strict=True))


def made_up() -> Iterator[tuple[float, list[Hand]]]:
    """Both hands follow hand.csv, the left a second late. In every seventh frame both are taken for the left."""
    with Path(__file__).with_name("hand.csv").open() as table:
        path = [(float(row["x"]) / 1600, float(row["y"]) / 900) for row in csv.DictReader(table)]
    for frame in range(len(path) + 30):
        places = [("Left" if frame % 7 == 6 else "Right", frame, 0.3), ("Left", frame - 30, 0.7)]
        shown = [(side, path[at], home) for side, at, home in places if 0 <= at < len(path)]
        yield frame / 30, [(side, upright(home - x, 0.3 - y, 16 / 9)) for side, (x, y), home in shown]


def sorted_out(hands: list[Hand], last: dict[str, Point]) -> dict[str, Point]:
    """MediaPipe's side can flicker, so it only names a hand that appears. After that a hand is known by its place."""

    def cost(side: str, hand: Hand) -> float:
        guess, tip = hand
        return dist(tip, last[side]) if side in last else REACH * (1 if guess == side else 1.5)

    sides = min(permutations(STREAMS, len(hands)), key=lambda sides: sum(map(cost, sides, hands)))
    return {side: tip for side, (_, tip) in zip(sides, hands, strict=True)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", help="a video, a webcam's number or a camera's URL; else made-up hands")
    parser.add_argument("--model", type=Path, default="hand_landmarker.task", help="MediaPipe's Hand Landmarker")
    arguments = parser.parse_args()
    tips = {}
    for t, hands in watched(arguments.source, arguments.model) if arguments.source else made_up():
        tips = sorted_out(hands, tips)
        for side, stream in STREAMS.items():
            x, y = tips.get(side, (None, None))  # null says that tracking is lost
            print(json.dumps({"stream": stream, "t": t, "x": x, "y": y}), flush=True)
