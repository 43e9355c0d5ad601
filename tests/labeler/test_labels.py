import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError, StreamSettings, Trajectory
from kinestream_schemas.library import MovementTable
from tests.support.drawings import GRID_LABELS, GRID_WALK, rng


def labels(path, **settings):
    engine = Engine()
    engine.set_stream("*", StreamSettings(**settings))
    return "".join(engine.label(path))


@given(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(1e-4, 1e6))
def test_the_grid_walk_from_any_start_and_in_any_unit(x, y, unit):
    assert Engine().label(Trajectory(x=x + unit * GRID_WALK.x, y=y + unit * GRID_WALK.y)) == GRID_LABELS


@pytest.mark.parametrize("unit", [0.1, 1, 0.003, 7e5])
def test_an_exact_diagonal_falls_the_same_way_in_any_unit(unit):
    assert labels(Trajectory(x=unit * np.arange(3, 9), y=unit * np.arange(6))) == "SUUUUU"


@pytest.mark.parametrize(
    ("path", "settings", "expected"),
    [
        ({"x": [], "y": []}, {}, ""),
        ({"x": [0, 1, 1], "y": [0, 0, 1]}, {"y_down": True}, "SRD"),
        ({"x": [0, 1, 1], "y": [0, 0, 1]}, {"mirror": True}, "SLU"),
        ({"x": [0, 0.2], "y": [0, 0.3]}, {"aspect": 16 / 9}, "SR"),
        ({"x": [0, 1, None, 50, 51], "y": [0] * 5}, {}, "SRNSR"),
        ({"x": [0, 1, 3.4e38, 2], "y": [0] * 4}, {}, "SRNS"),
        ({"x": [0, 1, 9, 8], "y": [0] * 4, "stroke": [1, 1, 2, 2]}, {}, "SRSL"),
        ({"x": [0, 0, 1], "y": [0] * 3, "z": [0, 5, 5]}, {}, "SNR"),
        ({"t": [0, 1, 9, 10], "x": [0, 1, 2, 3], "y": [0] * 4}, {}, "SRSR"),
        ({"t": [0, 1, 9, 10], "x": [0, 1, 2, 3], "y": [0] * 4}, {"max_gap": 10}, "SRRR"),
        ({"t": [5, 5, 4.9, 0, 0.1], "x": [0, 1, 2, 3, 4], "y": [0] * 5}, {}, "SRRSR"),
        ({"t": [1.7e12, 1.7e12 + 20], "x": [0, 1], "y": [0, 0]}, {"time_unit": "ms"}, "SR"),
    ],
)
def test_tiny_paths(path, settings, expected):
    assert labels(Trajectory(**path), **settings) == expected


def test_epoch_milliseconds_are_refused_until_a_unit_is_set():
    with pytest.raises(KinestreamError, match="--time-unit"):
        labels(Trajectory(t=[1.7e12, 1.7e12 + 20], x=[0, 1], y=[0, 0]))


def test_a_dead_zone_parks_jitter_and_still_sees_drift():
    x, y = rng().uniform(-0.3, 0.3, (2, 2000))
    assert labels(Trajectory(x=x, y=y), dead_zone=1) == "S" + "N" * 1999
    drift = labels(Trajectory(x=x / 3 + np.arange(2000) / 100, y=y / 3), dead_zone=1)
    assert set(drift[1:]) == {"N", "R"}
    assert 18 <= drift.count("R") <= 22


def test_a_table_of_diagonals_adds_to_the_plain_labels():
    engine = Engine()
    engine.teach_movements(MovementTable(labels=["UR", "DL"], rows=[(0, 0, "UR"), (1, 1, "UR"), (0, 0, "DL")]))
    path = Trajectory(x=[0, 5, 9, 9, 7], y=[0, 5.5, 5.5, 5.5, 3])
    assert engine.label(path) == ["S", "UR", "R", "N", "DL"]


def test_a_table_may_rename_a_direction():
    engine = Engine()
    engine.teach_movements(MovementTable(labels=["north"], rows=[(0, 0, "north"), (0, 3, "north")]))
    assert engine.label(Trajectory(x=[0, 0, 1], y=[0, 1, 1])) == ["S", "north", "R"]
