"""What a release has stored must open in every later one. Never regenerate these files."""

import json
import shutil
from math import inf
from pathlib import Path

from kinestream import Engine, StreamSettings, Trajectory
from kinestream.library.exports import read_export
from kinestream.library.log import LibraryLog
from kinestream.runtime.kafka.snapshots import SnapshotCodec
from kinestream.runtime.services import stage_type

STORED = Path(__file__).with_name("format-1")


def test_the_folder_the_export_and_the_topic_hold_the_same_library(data):
    engine, log = Engine(shutil.copytree(STORED, data)), LibraryLog()
    for key, value in json.loads((STORED / "topic.json").read_text()).items():
        log.read(key.encode(), value.encode())
    assert log.library().entries == engine.library.entries
    assert read_export(STORED / "export.json") == list(engine.library.entries.values())

    assert engine.best(Trajectory(x=[5, 5, 9], y=[9, 5, 5])).label == "corner"
    assert [example.stroke for example in engine.library.examples.values()] == [None, [0, 0, 1, 1]]
    assert engine.label(Trajectory(x=[0, 1], y=[0, 1])) == ["S", "UR"]
    assert engine.library.settings_for("screen-1") == StreamSettings(
        y_down=True, mirror=False, aspect=1.5, time_unit="ms", dead_zone=2, max_gap=3
    )


def test_snapshots():
    states = {
        service: SnapshotCodec(stage_type(service).state_type).load(json.dumps(snapshot).encode()).state
        for service, snapshot in json.loads((STORED / "snapshots.json").read_text()).items()
    }
    assert states["labeler"].position == states["encoder"].cursor.position == (1, 0)
    assert states["encoder"].trail.rows[-5:].tolist() == [1.15, 0, 1, 1, 0]
    assert [event.label for event in states["classifier"].arbiter.release(inf)] == ["corner"]
