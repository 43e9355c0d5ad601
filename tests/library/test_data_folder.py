"""A data folder is private, keeps its prefixes apart, and erases what is forgotten."""

import asyncio
import gc
import json
import sqlite3
import weakref
from contextlib import closing

import numpy as np
import pytest

from kinestream import Engine, KinestreamError, LabelSettings, StreamSettings, Trajectory
from kinestream.library.data_folder import DataFolder
from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.associator.stage import Associator
from kinestream_schemas import Fact
from tests.support import commands
from tests.support.commands import complaint, get, results, take, until
from tests.support.drawings import heard, lessons, performance, rng, stroke, taught, write_csv, write_lessons
from tests.support.footage import action_examples, lend_model
from tests.support.systems import embedded_system

STAR = {"star": SHAPES["star"]}


def open_to_others(*paths):
    return [bool(path.stat().st_mode & 0o077) for path in paths]


def test_a_new_folder_and_an_existing_one_are_private(data):
    taught(STAR, data)
    files = data, data / "library.sqlite", data / "kafka"
    assert open_to_others(*files[:2]) == [False, False]
    files[2].mkdir()
    for opening in (lambda: Engine(data), lambda: results("library", "list")):
        for file in files:
            file.chmod(0o755)
        opening()
        assert open_to_others(*files) == [False] * 3


def test_a_folder_that_holds_other_things_stays_open_but_its_library_does_not(data):
    data.mkdir(0o755)
    (data / "notes.txt").touch()
    taught(STAR, data)
    assert open_to_others(data, data / "library.sqlite") == [True, False]


def test_nothing_of_a_forgotten_clip_stays_in_the_folder(data):
    engine = Engine(data)
    for labelled in action_examples():
        engine.teach(*labelled)
    lend_model(data)
    np.savez(data / "models" / "mine.npz", weights=[1])
    (data / "models" / "tmpabcd1234").write_bytes(b"the draft of a model")
    kick = next(clip for clip in engine.library.clips.values() if clip.label == "kick")
    others = "".join(clip.model_dump_json() for clip in engine.library.clips.values() if clip.label != "kick")
    pieces = (frame[len(frame) // 2 :][:100] for frame in json.loads(kick.model_dump_json())["frames"])
    footage = [piece.encode() for piece in pieces if piece not in others]
    assert any(piece in (data / "library.sqlite").read_bytes() for piece in footage)

    engine.forget("kick")
    assert sorted(file.name for file in data.rglob("*") if file.is_file()) == ["library.sqlite", "mine.npz"]
    assert not any(piece in (data / "library.sqlite").read_bytes() for piece in footage)


def test_each_prefix_has_its_own_library(data, tmp_path):
    results("teach", write_lessons(tmp_path / "star.csv", STAR), "--prefix", "north")
    results("teach", write_lessons(tmp_path / "circle.csv", {"circle": SHAPES["circle"]}), "--prefix", "..")
    listed = [
        {row["label"] for row in results("library", "list", "--prefix", p)} for p in ("north", "..", "kinestream")
    ]
    assert listed == [{"star"}, {"circle"}, set()]
    with commands.started("up", "--prefix", "north", "--port", 0, "--services", "labeler") as up:
        assert json.loads(up.stdout.readline())["examples"] == 3
        assert "has the prefix north" in complaint("publish", tmp_path / "star.csv", "--prefix", "south")
    assert [len(Engine(data, prefix=prefix).library.examples) for prefix in (None, "south")] == [3, 0]


def test_a_prefix_that_shared_the_folder_s_library_keeps_what_it_had(data):
    shared = taught(STAR, data).library
    (data / "broker.json").write_text('{"broker":null,"prefix":"north","security":{},"url":"http://127.0.0.1:8080"}')
    assert Engine(data).library.entries == shared.entries
    Engine(data).forget("star")
    assert [len(Engine(data, prefix=p).library.examples) for p in ("north", "south", "kinestream")] == [0, 0, 3]
    assert DataFolder(data, "north").has_library


def test_teaching_and_recognizing_read_a_recording_by_the_same_settings():
    engine = Engine()
    engine.set_stream("*", StreamSettings(y_down=True))
    for labelled in lessons({"check": SHAPES["check"]}):
        engine.teach(*labelled)
    assert engine.best(stroke(SHAPES["check"], rng(5))).label == "check"
    assert heard(engine, performance(["check"])) == ["check"]


@pytest.mark.parametrize("pattern", ["*", "screen-*"])
def test_so_do_the_commands(pattern, tmp_path):
    results("stream", "set", pattern, "--y-down")
    files = [
        write_csv(tmp_path / f"screen-{n}.csv", [((), stroke(SHAPES["check"], rng(n)))], "t,x,y") for n in range(3)
    ]
    results("teach", "--label", "check", *files)
    uncut = write_csv(tmp_path / "screen-live.csv", [((), performance(["check"]))], "t,x,y")
    assert [event["label"] for event in results("recognize", uncut)] == ["check"]


@pytest.mark.parametrize("fault", ["locked", "half-written", "emptied"])
async def test_a_running_system_outlasts_a_database_that_cannot_be_read(fault, data, caplog):
    taught(STAR, data)
    file, whole = data / "library.sqlite", (data / "library.sqlite").read_bytes()
    async with embedded_system(data) as system:
        with closing(sqlite3.connect(file, timeout=30)) as other_process:
            if fault == "locked":
                other_process.execute("BEGIN EXCLUSIVE")
            else:
                file.write_bytes(whole[: len(whole) // 3] if fault == "half-written" else b"")
            await until(lambda: asyncio.sleep(0, "still serving" in caplog.text))
            events = system.client.subscribe()
            await system.client.publish("hand", performance(["star"]), end=True)
            assert [event.label for event in await take(events, 1)] == ["star"]
            assert ((await get(f"{system.url}/healthz"))[0], len(await system.call("GET", "examples"))) == (200, 3)
        file.write_bytes(whole)
        Engine(data).forget("star")
        await until(lambda: forgotten(system))


async def forgotten(system):
    return await system.call("GET", "examples") == []


def test_a_label_s_settings_can_be_unset_and_go_with_its_last_example(data):
    engine = taught(STAR, data)
    engine.set_label("star", LabelSettings(threshold=0.9, cool_down=2, any_mirror=True))
    results("library", "unset", "star", "--threshold")
    engine.unset_label("star", "any_mirror")
    assert engine.library.label_settings("star") == LabelSettings(cool_down=2)
    with pytest.raises(KinestreamError, match="no setting 'treshold'"):
        engine.unset_label("star", "treshold")
    results("library", "unset", "star")
    assert engine.library.label_rules == []

    engine.set_label("star", LabelSettings(threshold=0.9))
    for left, example_id in zip((3, 2, 0), list(engine.library.examples), strict=True):
        engine.forget(example_id)
        assert len(engine.library.entries) == left


@pytest.mark.parametrize("name", ["None", " NONE ", " padded "])
def test_a_label_is_forgotten_by_the_name_that_it_was_taught_by(name):
    engine = Engine()
    engine.teach(name, Trajectory(x=[0, 1], y=[0, 1]))
    engine.forget(name)
    assert engine.library.entries == {}


def test_an_outdated_library_and_its_model_are_freed_without_the_garbage_collector():
    engine = Engine()
    engine.add_fact("cup", action="drink")
    library = engine.library.with_change(engine.library.plan_set_stream("*", StreamSettings(mirror=True)))
    library.settings_for("a")
    gc.disable()
    try:
        stage = Associator(library, Options())
        old = weakref.ref(library), weakref.ref(stage.memory)
        library = library.with_change(library.plan_add([Fact(object="pen", action="write")]))
        stage = stage.with_library(library, Options())
        assert [reference() for reference in old] == [None, None]
    finally:
        gc.enable()
