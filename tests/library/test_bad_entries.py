"""An entry that cannot be learned from never gets in, and one that is already stored costs nothing else."""

import json
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError, Trajectory
from kinestream.library.changelog import LibraryChangelog, change_records
from kinestream.library.entries import key_of
from kinestream.library.library import Change, Library
from kinestream.library.sqlite import SqliteLibrary
from kinestream.paths.samples import SHAPES
from kinestream_schemas.library import ClipExample, Example
from tests.support.commands import complaint, results
from tests.support.drawings import heard, lessons, performance, taught
from tests.support.systems import embedded_system

STILL = Example(label="a", x=[1, 1], y=[1, 1])
NO_PICTURES = ClipExample(label="a", t=[0, 1], frames=[b"\xff\xd8 is all", b"\xff\xd8 that they have"])
TWO_SHAPES = {name: SHAPES[name] for name in ("star", "circle")}


def export_of(entry):
    return json.dumps({"format": 1, "entries": [entry.model_dump(mode="json", exclude_none=True)]})


def damage(data, old, new):
    file = data / "library.sqlite"
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(("entry", "reason"), [(STILL, "no movement"), (NO_PICTURES, "frame")])
async def test_no_import_can_bring_it(entry, reason, tmp_path, data):
    (tmp_path / "bad.json").write_text(export_of(entry))
    assert reason in complaint("library", "import", tmp_path / "bad.json")
    async with embedded_system(data) as system:
        assert reason in (await system.call("POST", "library", 422, content=export_of(entry)))["detail"]
        assert (await system.bus.library()).digests == {}


NUMBERS = st.sampled_from([0, 1, 5e-324, 1e-170, 1e-140, 9e14, -9e14])


@st.composite
def examples(draw):
    count = draw(st.integers(2, 4))

    def column(values):
        return st.lists(values, min_size=count, max_size=count)

    optional = {"z": column(NUMBERS), "t": column(st.floats(-1e308, 1e308)), "stroke": column(st.integers(0, 2))}
    fields = {"label": st.sampled_from(["a", "none"]), "x": column(NUMBERS), "y": column(NUMBERS)}
    return Example(**draw(st.fixed_dictionaries(fields, optional=optional)))


@settings(max_examples=25)
@given(examples())
@pytest.mark.filterwarnings("ignore")
def test_whatever_gets_in_can_be_learned(example):
    library = Library()
    with suppress(KinestreamError):
        library = library.with_change(library.plan_add([example]))
    engine = Engine(library)
    engine.teach("corner", corner := Trajectory(x=[0, 0, 1], y=[1, 0, 0]))
    assert "corner" in [match.label for match in engine.classify(corner)]


async def test_a_library_that_holds_one_serves_lists_and_exports_the_rest_and_can_forget_it(data, tmp_path):
    sound = taught(TWO_SHAPES, data).library
    SqliteLibrary(data / "library.sqlite").apply(Change({key_of(STILL): STILL}))

    async with embedded_system(data) as system:
        assert heard(Engine(await system.bus.library()), performance(["star"])) == ["star"]
        assert [status["problem"] for status in (await system.call("GET", "services")).values()] == [None] * 8
        assert "no movement" in (await system.call("GET", "examples"))[-1]["problem"]
    *listed, bad = results("library", "list")
    assert (len(listed), bad["label"], "no movement" in bad["problem"]) == (6, "a", True)
    assert results("library", "export", tmp_path / "rest.json")[0]["exported"] == 6
    assert results("library", "forget", bad["id"])[0]["library"] == sound.version


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"star","t":[0.0,', b'"star","t":[0.1,'), (b'"star","t":[', b'"star","t"\xff['), (b'"star","t', b'"star","u')],
    ids=["another number", "not JSON", "another field"],
)
def test_a_damaged_byte_costs_one_example_which_can_be_forgotten_or_taught_again(old, new, data):
    whole = taught(TWO_SHAPES, data).library
    damage(data, old, new)
    engine = Engine(data)
    assert (len(engine.library.examples), len(engine.library.unusable)) == (5, 1)
    assert heard(engine, performance(["circle"])) == ["circle"]
    for labelled in lessons(TWO_SHAPES):
        engine.teach(*labelled)
    assert (engine.library.entries, engine.library.unusable) == (whole.entries, {})

    damage(data, old, new)
    Engine(data).forget("star")
    assert sorted(Engine(data).library.digests) == sorted(
        key_of(e) for e in whole.entries.values() if e.label != "star"
    )


def test_a_damaged_key_can_be_forgotten(data):
    taught(TWO_SHAPES, data)
    with closing(sqlite3.connect(data / "library.sqlite")) as database:
        key, digest = database.execute("SELECT key, digest FROM entries WHERE rowid = 1").fetchone()
    damage(data, f"{key}{digest}".encode(), b"\xff" + f"{key}{digest}".encode()[1:])
    engine = Engine(data)
    (damaged,) = engine.library.unusable
    engine.forget(damaged)
    assert (len(engine.library.examples), engine.library.unusable) == (5, {})


def test_a_topic_that_holds_one_gives_the_rest(engine):
    parts, commit = change_records(Change({key_of(STILL): STILL, **engine.library.entries}))
    log = LibraryChangelog()
    for record in (*parts, commit):
        log.read(*record)
    assert (log.library().entries, log.library().plan_forget("a").remove) == (engine.library.entries, (key_of(STILL),))
