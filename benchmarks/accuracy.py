"""Measures recognition on labelled recordings, with default settings: accuracy.py DATA [SET...]

DATA/gestures/SET/ holds cut recordings: recordings.csv.gz (recording, label, t, x, y, ...) and splits.json.
DATA/streams/SET/ holds examples.csv.gz, uncut points.csv.gz (stream, t, x, y, ...), splits.json, truth.csv
(stream, label, start, end) and optionally ignore.csv, for botched attempts that count neither way.
splits.json is a list of {"shots": examples a label, "teach": [recordings], "test": [recordings or streams]}.
"""

import argparse
import json
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from kinestream import Engine, read_trajectories
from kinestream.evaluation import Spotting
from kinestream.files.annotations import read_annotations
from kinestream.runtime.local_pipeline import LocalPipeline
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder


def trials(folder, file, shots):
    """An engine and the names to test, for each split."""
    recordings = {path.recording: path for path in read_trajectories(folder / file)}
    for split in json.loads((folder / "splits.json").read_text()):
        if split["shots"] == shots:
            engine = Engine()
            for name in split["teach"]:
                engine.teach(recordings[name].label, recordings[name])
            yield engine, split["test"], recordings


def cut(folder):
    for shots in (1, 3):
        errors = [
            np.mean([engine.classify(recordings[name])[0].label != recordings[name].label for name in names])
            for engine, names, recordings in trials(folder, "recordings.csv.gz", shots)
        ]
        print(f"{folder.name:10} {shots} a label: {100 * np.mean(errors):.1f}% wrong", flush=True)


def spans(file):
    by_stream = defaultdict(list)
    for mark in read_annotations(file) if file.exists() and len(file.read_text().splitlines()) > 1 else ():
        by_stream[mark.stream].append(mark)
    return by_stream


@lru_cache(maxsize=1)
def stages_of(engine):
    return [stage(engine.library, Options()) for stage in (Encoder, Classifier)]


def arrivals(engine, path):
    """Each event, and the stream's time when it came, with one point in each message."""
    replay = LocalPipeline(stages_of(engine))
    return {event: points.t[0] for points in path.messages(size=1) for event in replay.feed(path.stream_id, points)}


def uncut(folder):
    streams = {path.stream: path for path in read_trajectories(folder / "points.csv.gz")}
    truth, botched, total, delays = spans(folder / "truth.csv"), spans(folder / "ignore.csv"), Spotting(), []
    timed = set()  # each stream once: it is slow
    for engine, names, _ in trials(folder, "examples.csv.gz", shots=3):
        for name in names:
            before = len(total.found)
            total.add(engine.recognize(streams[name]), truth[name], streams[name].t, botched[name])
            if name not in timed and total.found[before:]:
                timed.add(name)
                came = arrivals(engine, streams[name])
                delays += [came[event] - mark.end for mark, event in total.found[before:]]
    found = f"F1 {total.f1:.3f}, median delay {np.median(delays):.2f} s, " if delays else ""
    print(f"{folder.name:10} {found}{total.false_an_hour:.2f} false events an active hour", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    for kind, measure in (("gestures", cut), ("streams", uncut)):
        for folder in sorted((arguments.data / kind).glob("*/")):
            if folder.name in arguments.sets or not arguments.sets:
                measure(folder)
