import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError, StreamSettings, Trajectory
from kinestream.library.changelog import LibraryChangelog, change_records
from kinestream.library.data_folder import DataFolder, SavedConnection
from kinestream.library.entries import kind_of
from kinestream.library.exports import read_export, write_export
from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from tests.support.drawings import lessons, rng, stroke, taught


def line(label, length=1):
    return Library().make_example(label, Trajectory(x=[0, length], y=[0, 0]))[1]


def replayed(records, kinds=None):
    log = LibraryChangelog(lambda key: kinds is None or kind_of(key) in kinds)
    for key, value in records:
        log.read(key, value)
    return log


def test_a_folder_keeps_the_recordings_themselves(engine, data):
    taught(SHAPES, data)
    assert Engine(data).library.entries == engine.library.entries
    assert lessons(SHAPES)[0][1].x.tolist() in [example.x for example in Engine(data).library.examples.values()]


def test_teaching_the_same_recording_twice_adds_nothing(data):
    engine, path = Engine(data), stroke(SHAPES["star"], rng())
    assert engine.teach("star", path.replace(recording="a")) == engine.teach("star", path.replace(recording="b"))
    assert len(engine.library.examples) == 1


def test_an_engine_sees_what_another_teaches_and_forgets(data):
    reader, writer, attempt = Engine(data), taught(SHAPES, data), stroke(SHAPES["star"], rng(4))
    assert reader.best(attempt).label == "star"
    writer.forget("star")
    assert reader.best(attempt) is None
    writer.forget(next(iter(writer.library.examples)))
    assert len(reader.library.examples) == 11
    with pytest.raises(KinestreamError, match="no label or example 'star'"):
        writer.forget("star")


def test_an_engine_does_not_teach_a_folder_whose_services_read_a_cluster(data):
    data.mkdir()
    DataFolder(data).save_connection(SavedConnection(broker="kafka.example.org:9092"))
    with pytest.raises(KinestreamError, match="use Client"):
        Engine(data).teach(*lessons(SHAPES)[0])


def test_writers_at_once_lose_nothing(data):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda labelled: Engine(data).teach(*labelled), lessons(SHAPES)))
    assert len(Engine(data).library.examples) == 15


def test_a_newer_format_is_refused_and_left_alone(data):
    taught({"star": SHAPES["star"]}, data)
    with closing(sqlite3.connect(data / "library.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = (data / "library.sqlite").read_bytes()
    with pytest.raises(KinestreamError, match="format 2"):
        Engine(data).teach("line", Trajectory(x=[0, 1], y=[0, 0]))
    assert (data / "library.sqlite").read_bytes() == before
    with pytest.raises(KinestreamError, match="format 2"):
        replayed([(b"commit/1", b'{"format": 2}')])


def test_the_more_specific_pattern_wins_field_by_field():
    engine = Engine()
    engine.set_stream("tag[1]-*", StreamSettings(dead_zone=5))
    engine.set_stream("*", StreamSettings(dead_zone=1))
    engine.set_stream("*", StreamSettings(y_down=True))
    assert engine.library.settings_for("tag[1]-a") == StreamSettings(dead_zone=5, y_down=True)
    assert engine.library.settings_for("tag1-a") == StreamSettings(dead_zone=1, y_down=True)


def test_an_export_round_trips(engine, tmp_path):
    library = engine.library.with_change(engine.library.plan_set_stream("*", StreamSettings(mirror=True)))
    write_export(library, tmp_path / "all.json")
    assert Library().with_change(Library().plan_add(read_export(tmp_path / "all.json"))).entries == library.entries

    (tmp_path / "new.json").write_text(json.dumps({"format": 7, "things": []}))
    with pytest.raises(KinestreamError, match="format 7"):
        read_export(tmp_path / "new.json")


def test_a_change_without_its_commit_changes_nothing():
    long = Library().make_example("none", Trajectory(x=rng().random(60_000), y=rng(1).random(60_000)))[1]
    parts, commit = change_records(Library().plan_add([long, line("a")]))
    assert len(parts) > 3
    assert replayed(parts).library().entries == {}
    assert list(replayed([*parts, commit]).library().examples.values()) == [line("a"), long]
    holed = replayed([*parts[1:], commit]).library()
    assert (list(holed.examples.values()), ["must be compact" in lost.reason for lost in holed.unusable.values()]) == (
        [line("a")],
        [True],
    )


def written(records, change):
    """The records after a writer has made this change."""
    parts, commit = change_records(change)
    records = [*records, *parts, commit]
    return records + [(key, None) for key in replayed(records).obsolete_keys()]


def compacted(records):
    return [(key, value) for key, value in dict(records).items() if value is not None]


STEPS = st.tuples(st.sampled_from(["teach", "import", "forget", "set"]), st.sampled_from("ab"), st.integers(1, 3))


@settings(max_examples=200)
@given(st.lists(STEPS, max_size=12), st.integers(0, 60))
def test_the_log_gives_the_same_library_whenever_compaction_comes(steps, read_before):
    library, records = Library(), []
    for action, name, number in steps:
        if action == "teach":
            change = library.plan_add([line(name, number)])
        elif action == "import":
            change = library.plan_add([line("a", number), line("b", number)])
        elif action == "set":
            change = library.plan_set_stream(f"{name}/*", StreamSettings(dead_zone=number))
        elif any(example.label == name for example in library.examples.values()):
            change = library.plan_forget(name)
        else:
            continue
        records, library = written(records, change), library.with_change(change)

    assert replayed(records).library().entries == replayed(compacted(records)).library().entries == library.entries
    assert sum(key.startswith(b"part/") for key, _ in compacted(records)) == len(library.entries)
    settings_only = replayed(compacted(records), frozenset({"stream"})).library()
    assert (settings_only.examples, settings_only.version) == ({}, library.version)
    # A slow reader meets the first records as they were, and the rest after compaction.
    rest = [(key, value) for key, value in records[read_before:] if dict(records)[key] == value]
    overtaken = replayed(records[:read_before] + rest).library()
    assert (overtaken.entries, overtaken.unusable) == (library.entries, {})


def test_a_hundred_edits_of_one_setting_leave_one_part_and_one_commit():
    records = []
    for number in range(100):
        records = written(records, Library().plan_set_stream("*", StreamSettings(dead_zone=number)))
    assert [key.partition(b"/")[0] for key, _ in compacted(records)] == [b"part", b"commit"]


def test_a_commit_that_cannot_be_read_costs_only_its_own_change():
    first, second = (change_records(Library().plan_add([line(label)])) for label in "ab")
    log = replayed([*first[0], (first[1][0], b"{damaged"), (b"commit/\xff", b"7"), *second[0], second[1]])
    assert list(log.library().examples.values()) == [line("b")]
    assert (log.obsolete_keys(), log.uncommitted_parts()) == ([], set())
