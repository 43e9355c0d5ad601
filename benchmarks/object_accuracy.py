"""Measures the accuracy of the detector and the tracker, with default settings: object_accuracy.py [DATA]

With no DATA it measures drawn scenes only. DATA/images/SET/index.csv lists an `image`, and its `mask`, or its
`shape` and its `colour`; if several colors count as right, they are separated by |. DATA/footage/*.mp4 are videos in
which nobody makes a gesture, so every event in them is a false positive.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from measuring import report

from kinestream import Clip, Engine, open_video, read_image
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.vision.props import PAINTS, SKIN, TEXTURES, Prop, texture

NAMES = {3: "triangle", 4: "rectangle", 5: "polygon", 6: "polygon", 7: "polygon", 64: "circle"}
SWIPES = {"left": [(1, 0), (0, 0)], "right": [(0, 0), (1, 0)], "up": [(0, 0), (0, 1)], "down": [(0, 1), (0, 0)]}
SIZES = ((320, 240), (320, 180), (480, 480))


def photographs(engine, folder):
    scores = defaultdict(list)
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        found = engine.detect(read_image(folder / row["image"]))
        if row.get("mask"):
            true = read_image(folder / row["mask"])[..., 0] > 127
            scores["mask IoU"].append((found.mask & true).sum() / (found.mask | true).sum() if found else 0)
        if row.get("shape"):
            scores["shape right"].append(bool(found and found.shape == row["shape"].replace("octagon", "circle")))
        if row.get("colour"):
            scores["color right"].append(bool(found and found.color in row["colour"].split("|")))
    for name, values in scores.items():
        report(f"{folder.name}, {name}", f"{np.mean(values):.3f}")


def background(random, size=SIZES[0], unlike=()):
    """A random texture whose base color is clearly different from each color in `unlike`."""
    while True:
        base = random.uniform(60, 190) + random.normal(0, 22, 3)
        if all(np.linalg.norm(base - paint) > 80 for paint in unlike):
            return texture(random.choice(TEXTURES), random, base, size)


def grainy(picture, random):
    return np.clip(picture + 3 * random.standard_normal(picture.shape, np.float32), 0, 255).astype(np.uint8)


def drawn(engine, count, held):
    right = []
    for seed in range(count):
        random = np.random.default_rng([7, seed])
        color, edges, (width, height) = random.choice(list(PAINTS)), list(NAMES)[seed % 6], SIZES[random.integers(3)]
        prop = Prop(
            color, edges, random.uniform(0.16, 0.3 if held else 0.4), random.uniform(0.5, 1) if edges == 4 else 1, held
        )
        margin = prop.radius + 0.04
        pose = random.uniform([margin, margin, 0], [width / height - margin, 1 - margin, 0.6 if held else 2 * np.pi])
        wall = background(random, (width, height), [PAINTS[color]])
        found = engine.detect(grainy(prop.draw(wall, *pose), random))
        right.append([bool(found and found.shape == NAMES[edges]), bool(found and found.color == color)])
    report(f"{count} drawn shapes{' in a hand' * held}, shape and color right", np.mean(right, axis=0).round(3))


def empty(engine, count=100):
    random = np.random.default_rng(8)
    found = [engine.detect(grainy(background(random), random)) for _ in range(count)]
    report(f"objects found in {count} bare backgrounds", sum(map(bool, found)))


def taught(shapes, random):
    engine = Engine()
    for label in 3 * list(shapes):
        engine.teach(label, draw(shapes[label], random))
    return engine


def false_positives(files):
    random, tracks = np.random.default_rng(10), [track for file in files for track in Engine().track(open_video(file))]
    for name, shapes in (("the five shapes", SHAPES), ("four swipes", SWIPES)):
        engine = taught(shapes, random)
        report(f"events in {len(files)} videos, with {name} taught", sum(len(engine.recognize(t)) for t in tracks))


def waved(count=100):
    """Gestures with an object that rotates and changes size. Each frame blends two drawings, as motion blur does."""
    random = np.random.default_rng(9)
    engine, right, errors = taught(SHAPES, random), 0, []
    for number in range(count):
        label, rate_hz, color = list(SHAPES)[number % 5], 3 * random.choice([15, 30]), random.choice(list(PAINTS))
        path = perform([draw(SHAPES[label], random, random.uniform(1.2, 2.2), rate_hz)], random, rate_hz=rate_hz)
        x, y = (middle + (axis - (axis.max() + axis.min()) / 2) / 2 for middle, axis in ((0.62, path.x), (0.5, path.y)))
        prop = Prop(color, random.choice(list(NAMES)), random.uniform(0.1, 0.18), random.uniform(0.6, 1), held=True)
        wall, poses = background(random, unlike=[PAINTS[color], SKIN]), np.c_[x, y, 0.6 * (x - x[0]), 0.75 + y / 2]
        exposures = zip(poses[::3], poses[1::3], strict=False)
        frames = [
            grainy(prop.draw(wall, *first) // 2 + prop.draw(wall, *second) // 2, random) for first, second in exposures
        ]
        tracks = engine.track(Clip(path.t[::3][: len(frames)], frames))
        right += [event.label for track in tracks for event in engine.recognize(track)] == [label]
        for track in tracks:
            errors += np.hypot(
                track.x - np.interp(track.t, path.t, x), track.y - np.interp(track.t, path.t, y)
            ).tolist()
    report(f"of {count} waved gestures, those that fire, and nothing else", right)
    report("the path's distance from the object, median and 95%", np.percentile(errors, (50, 95)).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    for saliency in ("dinov2", "contrast"):
        print(saliency)
        detector = Engine(saliency=saliency)
        for folder in sorted(data.glob("images/*/")) if data else ():
            photographs(detector, folder)
        drawn(detector, 600, held=False)
        drawn(detector, 150, held=True)
        empty(detector)
    waved()
    if data:
        false_positives(sorted(data.glob("footage/*.mp4")))
