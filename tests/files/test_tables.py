import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import KinestreamError, read_movement_table, read_trajectories
from kinestream.files.annotations import read_annotations


@pytest.fixture
def saved(tmp_path):
    def save(text, name="path.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("t,x,y\n0,1.5,2\n0.5,3,-4\n", {}),
        ("Y, Time, X, note\r\n2, 0, 1.5, a\r\n-4, 0.5, 3, b", {}),
        ('\ufeff"t","x","y"\n"0","1.5","2"\n\n,,\n"0.5","3","-4"\n', {}),
        ("My walk;;\n;;\nt;x;y\n0;1,5;2\n0,5;3;−4\n", {}),
        ("t\tx\ty\t\n0\t1,5\t2\t\n0,5\t3\t-4\t\n", {}),
        ("# t x y\n0   1.5  2.\n5e-1  3  -4\n", {}),
        ("Time (ms),x [px],y [px]\n0,1.5,2\n500,3,-4\n", {}),
        ("timestamp,x,y,z\n0,1.5,2,\n500000,3,-4,\n", {"time_unit": "us"}),
        ("t,x,y\n1970-01-01T00:00:00Z,1.5,2\n1970-01-01 01:00:00.500+01:00,3,-4\n", {}),
        ('{"t": [0, 500], "x": [1.5, 3], "y": [2, -4], "time_unit": "ms"}\n', {}),
        ("frame,x,y\n0,1.5,2\n15,3,-4\n", {"fps": 30}),
        ("x,y\n1.5,2\n3,-4\n", {"fps": 2}),
        ("t,x0,y0,x8,y8\n0,9,9,1.5,2\n0.5,,,3,-4\n", {"fields": {"x": "x8", "y": "y8"}}),
        ("0,1.5,2\n0.5,3,-4\n", {"fields": {"t": "1", "x": "2", "y": "3"}}),
        ("t,x,y\n0,1.5,2\nt,x,y\n0.5,3,-4\n", {}),
        ('{"t": 0, "x": 1.5, "y": 2}\n\n{"t": [0.5], "x": [3], "y": [-4], "end": true}\n', {}),
    ],
)
def test_one_path_as_people_save_it(saved, text, options):
    (path,) = read_trajectories(saved(text), **options)
    assert (path.t.tolist(), path.x.tolist(), path.y.tolist(), path.z) == ([0, 0.5], [1.5, 3], [2, -4], None)


@pytest.mark.parametrize(
    "text",
    ["  4.    4.  \n  4.    5.  \n", "  INP  =\n\n 4. 4.\n 4. 5.\n", "4. 4. 0. 0. 0. 0. 1.\n4. 5. 1. 0. 0. 0. 0.\n"],
)
def test_bare_coordinates(saved, text):
    (path,) = read_trajectories(saved(text))
    assert (path.t, path.x.tolist(), path.y.tolist()) == (None, [4, 4], [4, 5])


def test_gzip_and_lost_points(saved):
    (path,) = read_trajectories(saved(gzip.compress(b"t,x,y\n0,1,1\n1,,\n2,NaN,NA\n"), "path.csv.gz"))
    np.testing.assert_equal(path.x, [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("stream,x,y\na,1,1\nb,2,2\na,3,3\n", [("a", None, [1, 3]), ("b", None, [2])]),
        ("stream,x,y\na b,1,1\na\u00a0b ,2,2\n", [("a b", None, [1, 2])]),
        ("stream,x,y\nZo\u00eb,1,1\nZoe\u0308,2,2\n", [("Zo\u00eb", None, [1, 2])]),
        ("stream,label,x,y\na,up,1,1\nb,v,2,2\na,up,3,3\n", [("a", "up", [1, 3]), ("b", "v", [2])]),
        ("label,x,y\nup,1,1\nup,2,2\n,3,3\n", [(None, "up", [1, 2]), (None, None, [3])]),
        ("recording,label,x,y\n1,up,1,1\n,,2,2\n1,down,3,3\n", [(None, "up", [1, 2]), (None, "down", [3])]),
        ("label,x,y\nup,1,1\nv,2,2\nup,3,3\n", [(None, "up", [1]), (None, "v", [2]), (None, "up", [3])]),
    ],
)
def test_rows_are_grouped(saved, text, groups):
    assert [
        (path.stream, path.label, path.x.tolist()) for path in read_trajectories(saved(text), by_label=True)
    ] == groups


def test_labels_do_not_cut_a_stream_unless_asked(saved):
    assert [len(path) for path in read_trajectories(saved("label,x,y\nup,1,1\nv,2,2\n"))] == [2]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("t,x,y\n", "no rows"),
        ("t,x,y\n0,1,2\n1,one,2\n", "line 3, column x: 'one' is not a number"),
        ("t,x,y\n0,1,2\n,1,2\n", "line 3, column t: '' is no time"),
        ("t,x,y\n0,1,2\n0,5,1,5,2\n", "line 3 has 5 values"),
        ('t,x,y\n0,"1,250",2\n', "decimal or a thousands comma"),
        ("t;x;y\n0;1,5;2\n1;1.250;2\n", "has a point"),
        ("stream,x,y\na,1,2\nTotal,1,2\n", "line 3.*summary row"),
        ("t,x,y\n0,1,\n1,2,\n", "the column 'y' has no values"),
        ('// exported\n{"x": 1, "y": 2}\n{"x": "one", "y": 2}\n', "line 3, column x"),
        ("east,north\n1,2\n", "--fields"),
        ("0,1,2\n1,2,3\n", "no header"),
        ("t,time,x,y\n0,0,1,2\n", "two columns could be t"),
        ("frame,x,y\n0,1,2\n", "--fps"),
        ("t,x,y,time_unit\n0,1,2,ms\n1,1,2,s\n", "line 3.*one unit"),
        ("t (min),x,y\n0,1,2\n", "--time-unit"),
        ('{"x": 1, "y": 2}\n{"x": 1,\n{"x": 1, "y": 3}\n', "line 2"),
    ],
)
def test_a_fault_is_named(saved, text, reason):
    with pytest.raises(KinestreamError, match=f"path.csv: .*{reason}"):
        read_trajectories(saved(text))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'txy,;\t "#\n\n\n01.-{}[]:\0', "t,x,y\n", "0,1,2\n", '{"x":1,"y":', "label", "nan"])))
def test_any_text_is_read_or_explained(saved, pieces):
    try:
        paths = read_trajectories(saved("".join(pieces)))
    except KinestreamError as error:
        paths = str(error)
    assert len(paths) > 0


def test_a_movement_table_names_its_labels(saved):
    table = read_movement_table(saved("UR y x DL\n0 0 0 0\n1 1 1 0\n0 0 0 1\n"))
    assert (table.labels, table.rows[1:]) == (["UR", "DL"], [(1, 1, "UR"), (0, 0, "DL")])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("X Y A B\n0 0 1 0\n1 1 1 1\n", "line 3"),
        ("0 0 1\n1 1 1\n", "header"),
        ("X Y S\n0 0 1\n1 1 1\n", "marks a start"),
    ],
)
def test_a_bad_movement_table_is_explained(saved, text, reason):
    with pytest.raises(KinestreamError, match=reason):
        read_movement_table(saved(text))


@pytest.mark.parametrize(("chosen", "x"), [("x", 1), ("x_mm", 10)])
def test_fields_chooses_between_a_column_and_its_namesake_with_a_unit(saved, chosen, x):
    (path,) = read_trajectories(saved("x,x_mm,y\n1,10,2\n"), fields={"x": chosen})
    assert path.x.tolist() == [x]


def test_a_truth_table_with_two_columns_for_one_thing_is_refused(saved):
    with pytest.raises(KinestreamError, match="two columns could be start"):
        read_annotations(saved("label,start,start (s),end\nwave,1,2,3\n"))
