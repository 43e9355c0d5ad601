"""Draws the clips and the photograph that the manual uses, in the folder samples."""

from pathlib import Path

import cv2
import numpy as np

from kinestream import Clip
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.vision.figures import Studio, kick, sit
from kinestream.vision.props import Prop, texture

FOLDER, FPS = Path("samples"), 25
SIDES_DEG = {"front": 25, "side": 90, "back": 155}


def save(name: str, clip: Clip) -> None:
    (file := FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    height, width, _ = clip.frames[0].shape
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (width, height))
    for frame in clip.frames:
        video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    video.release()


def main() -> None:
    for room, (side, azimuth_deg) in enumerate(SIDES_DEG.items()):
        save(f"kick/{side}.mp4", Studio(azimuth_deg, seed=room).film([(kick, 1.3)], fps=FPS))
        save(f"sit/{side}.mp4", Studio(azimuth_deg, seed=room).film([(sit, 1.6)], fps=FPS))
    save("hall.mp4", Studio(305, seed=7).film([(kick, 1.2), (sit, 1.8)], rest_s=0.8, fps=FPS))

    random = np.random.default_rng(0)
    path = perform([draw(SHAPES["circle"], random, duration_s=1.6, rate_hz=FPS)], random, rest_s=0.8, rate_hz=FPS)
    cup, table = Prop("white", edges=4, width=0.65, held=True), texture("wood", random, (70, 100, 90))
    save("desk.mp4", desk := cup.film(table, path.t, 0.85 + path.x / 2, 0.5 + path.y / 2))
    cv2.imwrite(str(FOLDER / "cup.jpg"), cv2.cvtColor(desk.frames[0], cv2.COLOR_RGB2BGR))
    print(f"Drew kick/, sit/, hall.mp4, desk.mp4 and cup.jpg in {FOLDER}/")


if __name__ == "__main__":
    main()
