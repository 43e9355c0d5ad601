"""From bytes to cells: encodings, workbooks, headers of several rows, JSON, and files that are cut short."""

import gzip
import json
import zipfile

import pytest

from kinestream import KinestreamError, read_movement_table, read_trajectories
from kinestream.files import tables
from kinestream.files.facts import read_facts

POINTS = [(0, 1.5, 2), (0.5, 3, -4)]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="path.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def points_in(file, **fields):
    (path,) = read_trajectories(file, fields=fields)
    return list(zip(path.t.tolist(), path.x.tolist(), path.y.tolist(), strict=True))


def table_in(file, *names):
    return tables.read_table(file, lambda cells: set(names) <= set(cells), "them")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("scorer,n,n,n,n\nbodyparts,nose,nose,tail,tail\ncoords,x,y,x,y", "coords,nose.x,nose.y,tail.x,tail.y"),
        (
            "scorer,n,n,n,n\nbodyparts,nose,nose,nose,nose\ncoords,x,y,z,p",
            "bodyparts.coords,nose.x,nose.y,nose.z,nose.p",
        ),
        ("Trajectories\n30\n,a,,b\nFrame,X,Y,X,Y\n,mm,mm,mm,mm", "Frame,a.X (mm),a.Y (mm),b.X (mm),b.Y (mm)"),
        ("Version,1.2\n\nName,a,a,b,b\nID,1,1,2,2\nFrame,X,Y,X,Y", "Frame,a.X,a.Y,b.X,b.Y"),
        ("ID,POS_X,POS_Y,POS_T,Q\nId,X,Y,T,Quality\n,(px),(px),(sec),", "ID,POS_X (px),POS_Y (px),POS_T (sec),Q"),
        ("Rate,Units\n30,mm\nFrame#,Time,tip,,\n,,X1,Y1,Z1\n", "Frame#,Time,X1,Y1,Z1"),
        ("A title,by,someone,of,today\nt,x,y,note,note", "t,x,y,of.note,today.note"),
    ],
)
def test_several_header_rows_give_one_name_for_each_column(saved, header, names):
    table = table_in(saved(f"{header}\n1,2,3,4,5\n6,7,8,9,10\n"), *names.split(",")[1:3])
    assert (table.header, table.columns[0]) == (names.split(","), ["1", "6"])


def test_the_message_lists_the_joined_names(saved):
    with pytest.raises(KinestreamError, match=r"Its columns are t, a\.x, a\.y, b\.x, b\.y"):
        table_in(saved(",a,,b,\nt,x,y,x,y\n1,2,3,4,5\n"), "x", "y")


def test_a_units_row_gives_the_time_unit_even_in_concatenated_files(saved):
    assert points_in(saved("Time,X,Y\nms,mm,mm\n0,1.5,2\nTime,X,Y\nms,mm,mm\n500,3,-4\n")) == POINTS


@pytest.mark.parametrize("first", ["a,,", "a,NA,.", "12:00:00,lost,lost"])
def test_a_first_row_with_no_position_is_not_taken_for_units(saved, first):
    assert len(table_in(saved(f"id,x,y\n{first}\na,1,2\n"), "x", "y").lines) == 2


def test_a_fact_above_a_row_with_a_number_is_kept(saved):
    assert len(read_facts(saved("object,color,count\nball,red,many\ncube,blue,3\n"))) == 2


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        (lambda t, x, y: {"t": t, "data": {"at": {"x": x, "y": y}}}, {"x": "data.at.x", "y": "data.at.y"}),
        (lambda t, x, y: {"t": t, "pos": [x, y]}, {"x": "pos.0", "y": "pos.1"}),
        (lambda t, x, y: {"t": t, "marks": [{"u": x, "v": y}] * 21}, {"x": "marks.20.u", "y": "marks.20.v"}),
        (lambda t, x, y: {"all": [{"s": t, "u": x, "v": y}]}, {"t": "all.s", "x": "all.u", "y": "all.v"}),
        (lambda t, x, y: {"t": t, "x": x, "y": y, "buttons": [], "turn": [0, 0, 0, 1], "scan": [0] * 99}, {}),
        (lambda t, x, y: {"turn": [0, 0, 0, 1], "t": [t], "x": [x], "y": [y], "buttons": []}, {}),
    ],
)
@pytest.mark.parametrize("layout", ["lines", "array", "indented"])
def test_json_in_any_layout(saved, monkeypatch, record, fields, layout):
    monkeypatch.setattr(tables, "MAX_LINE_LENGTH", 7)  # Records then span the pieces in which the text is read.
    records = [record(*point) for point in POINTS]
    texts = {
        "lines": "\n".join(map(json.dumps, records)),
        "array": json.dumps(records),
        "indented": json.dumps(records, indent=2),
    }
    assert points_in(saved(texts[layout]), **fields) == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("rows_before", [0, 12_000])
def test_encodings(saved, encoding, rows_before):
    text = "id;x;y\r\n" + "a;1;2\r\n" * rows_before + "Zoë 5 €;3;4\r\n"
    assert table_in(saved(gzip.compress(text.encode(encoding)), "path.csv.gz"), "x").columns[0][-1] == "Zoë 5 €"


def workbook(file, sheets):
    def cell(value):
        kind = f'"float" office:value="{value}"' if not isinstance(value, str) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    def sheet(name, rows):
        body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{body}</table:table>'

    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<document>{''.join(sheet(*item) for item in sheets.items())}</document>")
    return file


def test_a_workbook_is_read_from_the_one_sheet_with_the_table(tmp_path):
    table = [("t", "x", "y"), *POINTS]
    assert points_in(workbook(tmp_path / "one.ods", {"Notes": [("A walk",)], "Data": table})) == POINTS
    with pytest.raises(KinestreamError, match="'A' and 'B' both"):
        points_in(workbook(tmp_path / "two.ods", {"A": table, "B": table}))


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y\n0,1.5,2\n0.5,3,-4\n1,2",
        "t,x,y\n0,1.5,2\n0.5,3,-4\n1,2,-",
        '{"t":0,"x":1.5,"y":2}\n{"t":0.5,"x":3,"y":-4}\n{"t":1,"x',
        '[{"t":0,"x":1.5,"y":2},{"t":0.5,"x":3,"y":-4},{"t":1.',
    ],
)
def test_a_half_written_last_line_is_left_out_with_a_warning(saved, caplog, text):
    assert points_in(saved(text)) == POINTS
    assert "half-written" in caplog.text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("t,x,y\n0,1,2\n1,2\n2,3,4\n", "line 3 has 2 values"),
        ('{"x":1,"y":2}\n{"x":1,\n{"x":1,"y":2}\n', "line 2 is not a JSON object"),
        ('{"t":[0],"x":[1,2],"y":[1,2]}\n', "differ in length"),
        (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
        (b"\x07\0\0\x01", r"binary format \(\.csv\)"),
        (b"PK\x03\x04 and no more", "no readable workbook"),
    ],
)
def test_other_damage_and_other_formats_are_named(saved, text, reason):
    with pytest.raises(KinestreamError, match=reason):
        read_trajectories(saved(text))


def test_a_movement_table_may_have_remarks(saved):
    assert read_movement_table(saved("X,Y,UR,DR,Remarks\n0,0,0,0,start\n1,1,1,0,\n")).labels == ["UR", "DR"]
