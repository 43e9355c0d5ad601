"""Measures action recognition on labelled clips: actions.py DATA [SET...] [--method M] [--roll DEGREES] [--only GROUP]

DATA/actions/SET/ holds clips, index.csv (file, label) and splits.json, a list of {"name": "GROUP/...", "teach":
[files], "test": [files]}. DATA/footage/ holds uncut videos, and an index.csv in which some are labelled "irrelevant".
A streamed clip is right if its label fires and no other does.
"""

import argparse
import csv
import json
import os
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cv2
import numpy as np

from kinestream import Clip, Engine, open_video, read_video

STREAMED = ("subject", "session")


def index(folder):
    return {row["file"]: row["label"] for row in csv.DictReader((folder / "index.csv").read_text().splitlines())}


def rolled(clip, degrees):
    """As a camera that is turned about its axis would have filmed it."""
    if degrees % 90 == 0:
        return Clip(clip.t, [np.rot90(frame, degrees // 90) for frame in clip.frames])
    height, width, _ = clip.frames[0].shape
    side = max(width, height)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    turn[:, 2] += (side - width) / 2, (side - height) / 2
    return Clip(clip.t, [cv2.warpAffine(f, turn, (side, side), borderMode=cv2.BORDER_REPLICATE) for f in clip.frames])


def measure(folder, scenes, options):
    labels = index(folder)
    clips = {file: read_video(folder / file) for file in labels}
    known, wrong, stray = sorted(set(labels.values()))[::2], defaultdict(list), defaultdict(list)

    def taught(examples):
        engine = Engine(method=options.method)
        for label, file in examples:
            engine.teach(label, clips[file])
        return engine

    def fired(engine, file):
        return {event.label for event in engine.recognize(rolled(clips[file], options.roll), kind="action")}

    for split in json.loads((folder / "splits.json").read_text()):
        group = split["name"].partition("/")[0]
        if options.only and group not in options.only:
            continue
        examples = [(labels[file], file) for file in split["teach"]]
        engine = taught(examples)
        for file in split["test"]:
            matches = engine.classify(rolled(clips[file], options.roll))
            wrong[f"{group}: wrong"].append(not matches or matches[0].label != labels[file])
        if group not in STREAMED:
            continue
        wrong[f"{group}: wrong when streamed"] += [fired(engine, file) != {labels[file]} for file in split["test"]]
        for scene in scenes:
            stray[scene.name].append(len(engine.recognize(open_video(scene), kind="action")))
        if options.untaught:
            some = [(label, file) for label, file in examples if label in known]
            rest = [("none", file) for label, file in examples if label not in known]
            others = [file for file in split["test"] if labels[file] not in known]
            for name, engine in (("untaught", taught(some)), ("taught as none", taught(some + rest))):
                wrong[f"{group}: every other label {name}, fires"] += [bool(fired(engine, file)) for file in others]

    for name, flags in wrong.items():
        print(f"{folder.name:10} {name:52} {100 * np.mean(flags):5.1f}% of {len(flags)}", flush=True)
    for name, counts in stray.items():
        print(f"{folder.name:10} {name:52} {sum(counts):5} events under {len(counts)} libraries", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--method", default="fused")
    parser.add_argument("--roll", type=int, default=0, help="turn the clips that are tested")
    parser.add_argument("--only", action="append", metavar="GROUP")
    parser.add_argument("--untaught", action="store_true", help="also teach half the labels, and stream the rest")
    arguments = parser.parse_intermixed_args()
    footage = arguments.data / "footage"
    irrelevant = [footage / file for file, label in index(footage).items() if label == "irrelevant"]
    for set_folder in sorted((arguments.data / "actions").glob("*/")):
        if set_folder.name in arguments.sets or not arguments.sets:
            measure(set_folder, irrelevant, arguments)
