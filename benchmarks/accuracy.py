"""Measures recognition on labelled recordings, with default settings: accuracy.py DATA [SET...]

DATA/gestures/SET/ holds cut recordings: recordings.csv.gz (recording, label, t, x, y, ...) and splits.json.
DATA/streams/SET/ holds examples.csv.gz, uncut points.csv.gz (stream, t, x, y, ...), splits.json, truth.csv
(stream, label, start, end) and optionally ignore.csv, for botched attempts that count neither way.
splits.json is a list of {"shots": examples a label, "teach": [recordings], "test": [recordings or streams]}.
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from kinestream import Engine, read_trajectories

ACTIVE_GAP_S = 2.0  # longer silences are no chance for a false event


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
    for row in csv.DictReader(file.read_text().splitlines() if file.exists() else []):
        by_stream[row["stream"]].append((row["label"], float(row["start"]), float(row["end"])))
    return by_stream


def finds(event, label, start, end):
    """It overlaps, and is not so long that it would by chance."""
    brief = event.end - event.start <= 1 + 4 * (end - start)
    return event.label == label and brief and max(event.start, start) <= min(event.end, end)


def uncut(folder):
    streams = {path.stream: path for path in read_trajectories(folder / "points.csv.gz")}
    truth, botched, total = spans(folder / "truth.csv"), spans(folder / "ignore.csv"), Counter()
    for engine, names, _ in trials(folder, "examples.csv.gz", shots=3):
        for name in names:
            missed, steps = set(truth[name]), np.diff(streams[name].t)
            for event in engine.recognize(streams[name]):
                if found := sorted(span for span in missed if finds(event, *span)):
                    missed.remove(found[0])
                    total["right"] += 1
                else:
                    total["false"] += not any(finds(event, *span) for span in botched[name])
            total.update(missed=len(missed), hours=steps[(steps > 0) & (steps < ACTIVE_GAP_S)].sum() / 3600)
    due = total["right"] + total["missed"]
    f1 = f"F1 {2 * total['right'] / (due + total['right'] + total['false']):.3f}, " if due else ""
    print(f"{folder.name:10} {f1}{total['false'] / total['hours']:.2f} false events an active hour", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    for kind, measure in (("gestures", cut), ("streams", uncut)):
        for folder in sorted((arguments.data / kind).glob("*/")):
            if folder.name in arguments.sets or not arguments.sets:
                measure(folder)
