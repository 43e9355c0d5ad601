"""What a release has stored must open in every later one. Never regenerate these files."""

import json
import shutil
from pathlib import Path

from kinestream import Engine, StreamSettings, Trajectory
from kinestream.library.changelog import LibraryChangelog
from kinestream.library.entries import key_of
from kinestream.library.exports import read_export
from kinestream.library.library import Library
from tests.support.footage import film

STORED = Path(__file__).with_name("format-1")


def test_the_folder_the_export_and_the_topic_hold_the_same_library(data):
    engine, log = Engine(shutil.copytree(STORED, data)), LibraryChangelog()
    for key, value in json.loads((STORED / "topic.json").read_text()).items():
        log.read(key.encode(), value.encode())
    assert log.library().entries == engine.library.entries
    assert read_export(STORED / "export.json") == [entry for _, entry in sorted(engine.library.entries.items())]

    assert engine.best(Trajectory(x=[5, 5, 9], y=[9, 5, 5])).label == "corner"
    assert [example.stroke for example in engine.library.examples.values()] == [None, [0, 0, 1, 1]]
    assert engine.label(Trajectory(x=[0, 1], y=[0, 1])) == ["S", "UR"]
    assert engine.library.settings_for("screen-1") == StreamSettings(
        y_down=True, mirror=False, aspect=1.5, time_unit="ms", dead_zone=2, max_gap=3
    )


def test_a_clip():
    engine = Engine(Library({key_of(entry): entry for entry in read_export(STORED / "clip.json")}))
    assert list(engine.library.clips) == ["6258411249690fe3"]
    assert engine.best(film(["kick"], fps=10, size=(64, 64), azimuth_deg=90, height=0.8)).label == "kick"


def test_a_label_s_settings():
    (rule,) = read_export(STORED / "label.json")
    assert (key_of(rule), rule.settings.variant_counts, rule.settings.threshold) == ("label/star", (12, 1, 16), 0.8)


def test_facts():
    engine = Engine(Library({key_of(entry): entry for entry in read_export(STORED / "facts.json")}))
    assert list(engine.library.facts) == ["70da7647ab0dda6e", "d8cb89f7bf43e632"]
    assert engine.recall(action="drink")[0].color == "white"
