"""Every layout, saved in every way, and files of any length."""

import gzip
import json
import tracemalloc
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import KinestreamError, read_facts, read_image, read_movement_table, read_trajectories, read_video
from kinestream.files import spool, tables, time_order, trajectories
from kinestream.files.annotations import read_annotations
from kinestream.files.trajectories import open_trajectories
from kinestream.library.exports import read_export
from kinestream.vision.pictures import encode_jpeg
from tests.support.commands import results
from tests.support.drawings import performance, write_lessons
from tests.support.props import WALL

# Rows, how to read them, and each path's stream and x.
LAYOUTS = {
    "plain": ("y time x stroke|2.5 0 1.5 1|3.5 0.5 -4.25 2", {}, [(None, [1.5, -4.25])]),
    "frames": ("frame stream x y|0 7 1.5 2|0 8 2.5 2|1 7 3.5 2", {"fps": 30}, [("7", [1.5, 3.5]), ("8", [2.5])]),
    "bare": ("4. 4.|4.5 5.", {}, [(None, [4, 4.5])]),
    "units": ("t(ms) x[px] y[px] note|0 1.5 2 _|500 2.5 _ lost", {}, [(None, [1.5, 2.5])]),
    "sleap": (
        "track frame_idx instance.score nose.x nose.y tail.x|1 0 0.9 1.5 2 _|2 0 0.8 7.5 2 3|1 1 0.9 2.5 2 _",
        {"fps": 30, "fields": {"x": "nose.x", "y": "nose.y"}},
        [("1", [1.5, 2.5]), ("2", [7.5])],
    ),
    "mediapipe": (
        "x0 y0 z0 x8 y8 z8|0.1 0.2 0 0.25 0.5 0.1|_ _ _ 1.02 -0.01 0",
        {"fields": {"x": "x8", "y": "y8"}},
        [(None, [0.25, 1.02])],
    ),
}


def contents(paths):
    return [{name: np.asarray(value).tolist() for name, value in vars(path).items()} for path in paths]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_reads_the_same_however_it_is_saved(tmp_path, layout):
    text, options, expected = LAYOUTS[layout]
    rows = [[cell.strip("_") for cell in row.split()] for row in text.split("|")]
    titles, endings = ("", "Walk of 3 May\n\n"), ("\n", "\r\n", "\n\n")
    for separator, comma, upper, title, ending, zipped in product(
        ",;\t|", *[(False, True)] * 2, titles, endings, (0, 1)
    ):
        quote = '"' if comma and separator == "," else ""
        cells = [[c.replace(".", ",") if comma and c[-1:] not in "xye" else c for c in row] for row in rows]
        body = title + ending.join(separator.join(f"{quote}{cell}{quote}" for cell in row) for row in cells) + ending
        data = (body.upper() if upper else body).encode("utf-8-sig" if upper else "utf-8")
        (file := tmp_path / ("a.csv.gz" if zipped else "a.csv")).write_bytes(gzip.compress(data) if zipped else data)
        assert [(path.stream, path.x.tolist()) for path in read_trajectories(file, **options)] == expected, body


def test_the_strokes_of_streams_that_alternate_are_their_own(tmp_path):
    (file := tmp_path / "a.csv").write_text("stream,stroke,x,y\na,1,0,0\na,1,1,0\nb,2,0,0\na,1,2,0\nb,2,1,0\nb,3,1,1\n")
    assert [np.diff(path.stroke).astype(bool).tolist() for path in read_trajectories(file)] == [[0, 0], [0, 1]]


CELLS = {
    "t": ["1", "2.5", "3"],
    "x": ["1", "2", "1,5", "1,250", "2.5", ""],
    "z": ["", "", "4"],
    "time_unit": ["ms", "ms", "ms", ""],
    **dict.fromkeys(("stroke", "stream", "recording", "label"), ("", "", "a", "b", "Total")),
}


@settings(max_examples=200)
@given(st.data(), st.sets(st.sampled_from(sorted(CELLS))), st.booleans(), st.booleans())
def test_where_a_file_is_cut_into_chunks_changes_nothing(tmp_path, monkeypatch, data, roles, by_label, as_json):
    roles = sorted(roles | {"x"})
    rows = data.draw(st.lists(st.tuples(*(st.sampled_from(CELLS[role]) for role in roles)), min_size=1, max_size=7))
    lines = ["\t".join(row) for row in ([*roles, "y"], *([*row, "0"] for row in rows))]
    if as_json:
        lines = [
            json.dumps({r: c for r, c in zip(roles, row, strict=True) if c or r == "x"} | {"y": 0}) for row in rows
        ]
    (file := tmp_path / "a.csv").write_text("\n".join(lines))

    def outcome():
        with suppress(KinestreamError):
            return str(contents(read_trajectories(file, by_label=by_label)))

    whole = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(tables, "CHUNK_CELLS", data.draw(st.integers(1, 12)))
        patch.setattr(trajectories, "CHUNK_ROWS", 2)
        patch.setattr(spool, "IN_MEMORY_BYTES", 100)
        assert outcome() == whole


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    for module, name in ((tables, "CHUNK_CELLS"), (trajectories, "CHUNK_ROWS"), (spool, "IN_MEMORY_BYTES")):
        monkeypatch.setattr(module, name, 4000)
    monkeypatch.setattr(time_order, "BLOCK_ROWS", 4000)

    def peak(points):
        (file := tmp_path / "a.csv").write_text(
            "stream,t,x,y\n" + "".join(f"{n % 2},{n},{n},0\n" for n in range(points))
        )
        tracemalloc.start()
        with open_trajectories(file, None, None, None) as paths:
            assert sum(len(message.x) for path in paths for message in path.messages()) == points
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(100_000) < 1.2 * peak(20_000)


def test_the_commands_read_a_path_of_many_pieces_as_the_engine_reads_it_whole(engine, tmp_path):
    path = performance(["star", "circle"] * 40).replace(t=None, stream="long")
    np.savetxt(file := tmp_path / "long.csv", np.c_[path.x, path.y], delimiter=",", header="x,y")
    results("teach", write_lessons(tmp_path / "lessons.csv"))
    assert [event["id"] for event in results("recognize", file)] == [event.id for event in engine.recognize(path)] != []
    assert results("label", file) == [{"stream": "long", "labels": engine.label(path)}]


SOUND = {
    read_trajectories: b'{"t": [0, 1], "x": [1, 2], "y": [3, 4], "stream": "a"}\n',
    read_movement_table: b"X Y A B\n0 0 1 0\n1 1 0 1\n",
    read_facts: b"object,color,action\ncup,white,drink\n",
    read_annotations: b"stream,label,start,end\na,wave,1,2\n",
    read_export: b'{"format": 1, "entries": [{"kind": "gesture", "label": "a", "x": [0, 1], "y": [0, 1]}]}',
    read_image: encode_jpeg(WALL[:16, :16]),
    read_video: encode_jpeg(WALL[:16, :16]),
}


@pytest.mark.parametrize("reader", SOUND, ids=lambda reader: reader.__name__)
@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 700), st.binary(max_size=9) | st.just(b"[" * 9000)), max_size=3)
)
def test_any_damage_to_a_file_is_read_or_explained(tmp_path, reader, patches):
    data = SOUND[reader]
    for share, cut, patch in patches:
        data = data[: (at := int(share * len(data)))] + patch + data[at + cut :]
    (file := tmp_path / "damaged").write_bytes(data)
    try:
        answer = reader(file)
    except KinestreamError as error:
        answer = str(error).partition("damaged")[1] or None
    assert answer is not None
