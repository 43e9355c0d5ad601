"""Which column is which, how times are spelt and ordered, and what is mended before a path is used."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from kinestream import KinestreamError, read_trajectories
from kinestream.files import repairs, time_order
from kinestream.files.trajectories import open_trajectories

T = np.arange(90) / 30
X, Y = np.round(100 * np.cos(2 * T), 2), np.round(100 * np.sin(2 * T), 2)
START = datetime(2026, 3, 4, 23, 59, 59, tzinfo=UTC)


@pytest.fixture
def table(tmp_path):
    def save(header, *columns, separator=","):
        rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
        (file := tmp_path / "a.csv").write_text("\n".join([header, *rows]) + "\n")
        return file

    return save


def assert_is_the_arc(paths):
    (path,) = paths
    np.testing.assert_allclose(path.t - path.t[0], T, atol=1e-3)
    assert (path.x.tolist(), path.y.tolist(), path.z) == (X.tolist(), Y.tolist(), None)


@pytest.mark.parametrize(
    ("name", "scale"),
    [("seconds", 1), ("client timestamp", 1), ("%time", 1), ("POSITION_T", 1), ("elapsedMillis", 1e3), ("Zeit", 1)],
)
def test_a_time_column_is_found_by_its_name(table, name, scale):
    assert_is_the_arc(read_trajectories(table(f"{name},x,y", T * scale, X, Y)))


@pytest.mark.parametrize(
    ("header", "columns", "options", "reason"),
    [
        ("sent time,received time,x,y", (T, T, X, Y), {}, "two columns could be t.*--fields t="),
        ("tick,x,y", (T, X, Y), {}, "'tick' could be its times.*--fields t=1"),
        ("x,y", (X, Y), {"time_unit": "ms"}, "--time-unit needs a column"),
        ("t,x,y", (T * 0 + 1.77e9, X, Y), {}, "barely advance.*--fps"),
        ("t (s),x,y", (T // 1, X, Y), {}, "barely advance.*--fps"),
        ("t,x,y", (["14:30:10"] * 89 + ["noon"], X, Y), {}, "line 91.*not a date or a time such as"),
        ("t,x,y,x,y", (T, X, Y, X, Y), {}, r"could be x: 'x' \(2\), 'x' \(4\)"),
    ],
)
def test_what_could_be_read_two_ways_names_the_flag(table, header, columns, options, reason):
    with pytest.raises(KinestreamError, match=reason):
        read_trajectories(table(header, *columns), **options)


def test_an_assumed_rate_is_noted(table):
    with open_trajectories(table("row,x,y", range(90), X, Y), None, None, None) as (path,):
        assert (path.source_columns, "60 rows a second" in path.notes[0]) == ({"x": "x", "y": "y"}, True)


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M:%S.%f",
        "%I:%M:%S.%f %p",
        "%M:%S.%f",
        "%m/%d/%Y %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%d.%m.%y %H:%M:%S,%f",
        "%Y/%m/%d %H:%M:%S.%f +0100",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%Y-%m-%d %H:%M:%S.%f CET",
        "%d-%b-%Y %H:%M:%S.%f",
        "%a %b %d %H:%M:%S.%f %Y",
        "%B %d, %Y %I:%M:%S.%f %p",
    ],
)
def test_dates_and_times_of_day_run_on_through_midnight(table, form):
    times = [(START + timedelta(seconds=t)).strftime(form) for t in T]
    assert_is_the_arc(read_trajectories(table("time;x;y", times, X, Y, separator=";")))


@pytest.mark.parametrize("day", [46085, 0])
def test_excel_counts_days(table, day):
    assert_is_the_arc(read_trajectories(table("time,x,y", np.round(day + 0.4 + T / 86400, 10), X, Y)))


@pytest.mark.parametrize("times", [T // 1, T * 0 + 1.77262e12, [""] * 90])
def test_fps_mends_times_that_say_too_little(table, times):
    assert_is_the_arc(read_trajectories(table("t,x,y", times, X, Y), fps=30))


def test_shared_times_are_judged_once_the_unit_is_known(table):
    with open_trajectories(table("t,x,y", np.arange(90) // 4 * 16, X, Y), None, None, None) as (path,):
        path.check_times("ms")
        with pytest.raises(KinestreamError, match="--fps"):
            path.check_times(None)


@pytest.mark.parametrize("block", [7, 1000])
@pytest.mark.parametrize(
    "order",
    [np.arange(90)[::-1], np.random.default_rng(0).permutation(90), np.r_[:20, 21, 20, 22:90], np.r_[:40, 41:90, 40]],
)
def test_rows_are_put_in_order(table, monkeypatch, order, block):
    monkeypatch.setattr(time_order, "BLOCK_ROWS", block)
    assert_is_the_arc(read_trajectories(table("t,x,y", T[order], X[order], Y[order])))


def test_one_wrong_stamp_does_not_move_its_row(table):
    (path,) = read_trajectories(table("t,x,y", np.where(np.arange(90) == 30, 1e6, T), X, Y))
    assert path.x.tolist() == X.tolist()


@pytest.mark.parametrize(("by_label", "lengths"), [(False, [270]), (True, [90] * 3)])
def test_a_clock_that_starts_again_is_not_sorted(table, by_label, lengths):
    paths = read_trajectories(table("t,x,y", *np.tile([T, X, Y], 3)), by_label=by_label)
    assert [len(path) for path in paths] == lengths
    assert paths[0].x[:90].tolist() == X.tolist()


def two_tracks(table, name, ids):
    return table(f"t,{name},x,y", np.repeat(T, 2), ids * 90, np.c_[X, X + 900].ravel(), np.repeat(Y, 2))


@pytest.mark.parametrize(("name", "ids"), [("TRACK_ID", ["1", "2"]), ("animal", ["a", "b"]), ("track", ["a", ""])])
def test_tracks_are_split(table, name, ids):
    first, second = read_trajectories(two_tracks(table, name, ids))
    assert_is_the_arc([first])
    assert [first.stream, second.stream or ""] == ids


@pytest.mark.parametrize("fps", [None, 30])
def test_tracks_in_a_column_with_an_unknown_name_are_not_merged(table, fps):
    with pytest.raises(KinestreamError, match=r"several points share each time.*--fields stream=.*who"):
        read_trajectories(two_tracks(table, "who", ["a", "b"]), fps=fps)


def test_a_guessed_column_splits_only_what_needs_it(table):
    file = table("animal,trial,t,x,y", ["rat"] * 90, T // 1, T, X, Y)
    assert [(path.stream, path.recording) for path in read_trajectories(file)] == [(None, None)]
    assert [path.recording for path in read_trajectories(file, by_label=True)] == ["0.0", "1.0", "2.0"]


@pytest.mark.parametrize("fields", [{"x": "4", "y": "5"}, {"t": "1", "x": "nose.x", "y": "nose.y"}])
def test_columns_are_chosen_by_number_or_by_the_end_of_their_names(table, fields):
    assert_is_the_arc(read_trajectories(table("t,x,y,rat.nose.x,rat.nose.y", T, Y, X, X, Y), fields=fields))


@pytest.mark.parametrize(("fields", "lost"), [({}, [False, True]), ({"likelihood": ""}, [False, False])])
def test_an_unlikely_point_is_lost(table, fields, lost):
    file = table("a.likelihood,b.x,b.y,b.likelihood", [0, 1], [1, 2], [1, 2], [0.9, 0.1])
    (path,) = read_trajectories(file, fields={"x": "b.x", "y": "b.y"} | fields)
    assert np.isnan(path.x).tolist() == lost


def test_z_is_left_out_if_it_is_flat_or_unwanted(table):
    assert_is_the_arc(read_trajectories(table("t,x,y,z", T, X, Y, T), fields={"z": ""}))
    assert_is_the_arc(read_trajectories(flat := table("t,x,y,z", T, X, Y, [9] * 90)))
    assert read_trajectories(flat, fields={"z": "z"})[0].z is not None


@pytest.mark.parametrize(("t", "x"), [([0, 1], ["990", "1.010"]), (["0,0", "0,5"], ["1.990", "2.010"])])
def test_a_point_that_may_mark_thousands_is_refused(table, t, x):
    with pytest.raises(KinestreamError, match=r"line \d, column x.*thousands point"):
        read_trajectories(table("t;x;y", t, x, [5, 5], separator=";"))


def test_a_point_that_is_decimal_elsewhere_in_its_column_is_read(table):
    (path,) = read_trajectories(table("x;y", ["1", "1.010", "0.5"], [5, 5, 5], separator=";"))
    assert path.x.tolist() == [1, 1.01, 0.5]


@pytest.mark.parametrize("meridian", [10, 180])
def test_degrees_become_meters(table, meridian):
    lat, lon = 60 + Y / repairs.METERS_PER_DEGREE, (meridian + 2 * X / repairs.METERS_PER_DEGREE + 180) % 360 - 180
    (path,) = read_trajectories(table("t,Latitude (deg),gps_lon", T, lat, lon))
    np.testing.assert_allclose([path.x - path.x[0], path.y - path.y[0]], [X - X[0], Y - Y[0]], atol=0.1)
