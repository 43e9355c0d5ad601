import numpy as np
import pytest

from kinestream import Engine, KinestreamError, Trajectory
from kinestream.paths.samples import SHAPES
from tests.support.drawings import SWIPES, lessons, rng, stroke, taught

SYMBOLS = {
    "X": [[(0, 1), (1, 0)], [(1, 1), (0, 0)]],
    "T": [[(0, 1), (1, 1)], [(0.5, 1), (0.5, 0)]],
    "H": [[(0, 1), (0, 0)], [(1, 1), (1, 0)], [(0, 0.5), (1, 0.5)]],
}


def symbol(lines, random, start_s=0.0):
    """Pen strokes, with no points while the pen is up."""
    drawn = [stroke(line, random, sloppiness=0.02) for line in lines]
    return Trajectory(
        t=np.concatenate([start_s + 0.8 * i + path.t for i, path in enumerate(drawn)]),
        x=np.concatenate([path.x for path in drawn]),
        y=np.concatenate([path.y for path in drawn]),
        stroke=np.repeat(range(len(drawn)), [len(path) for path in drawn]),
    )


@pytest.mark.parametrize("label", SHAPES)
def test_a_new_attempt_is_named(engine, label):
    matches = engine.classify(stroke(SHAPES[label], rng(5), sloppiness=0.08))
    assert [match.accepted for match in matches] == [True, False, False, False, False]
    assert matches[0].label == label
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)


def test_direction_matters():
    engine = taught(SWIPES)
    assert [engine.best(stroke(line, rng(3))).label for line in SWIPES.values()] == list(SWIPES)
    assert engine.best(stroke([(0, 1), (0, 0)], rng())) is None


def test_the_score_is_low_when_nothing_fits_even_with_one_label():
    (match,) = taught({"circle": SHAPES["circle"]}).classify(stroke(SHAPES["zigzag"], rng()))
    assert match.score < 0.3
    assert not match.accepted


@pytest.mark.parametrize("label", SYMBOLS)
def test_strokes_in_another_order_and_direction_cut_and_uncut(label):
    engine, random = Engine(), rng()
    for name, lines in [*SYMBOLS.items()] * 3:
        engine.teach(name, symbol(lines, random))
    redrawn = symbol([line[::-1] for line in SYMBOLS[label][::-1]], random)
    assert engine.best(redrawn).label == label
    assert [event.label for event in engine.recognize(redrawn)] == [label]


def test_long_idle_ends_do_not_change_an_example():
    engine, random = Engine(), rng()
    for label, path in lessons(SHAPES):
        x, y = (np.pad(axis, 400, mode="edge") + random.normal(0, 0.005, len(path) + 800) for axis in (path.x, path.y))
        engine.teach(label, Trajectory(t=np.arange(len(x)) / 60, x=x, y=y))
    assert [event.label for event in engine.recognize(stroke(SHAPES["star"], random))] == ["star"]


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (Trajectory(x=[], y=[]), "no points"),
        (Trajectory(x=[1], y=[2]), "one point"),
        (Trajectory(x=[1, None], y=[2, 3]), "one point"),
        (Trajectory(x=[1] * 9, y=[2] * 9), "the same"),
    ],
)
def test_what_does_not_move_is_refused_as_an_example_and_matches_nothing(engine, path, reason):
    with pytest.raises(KinestreamError, match=reason):
        Engine().teach("dot", path)
    assert engine.classify(path) == []
    assert engine.recognize(path) == []


def test_milliseconds_taken_for_seconds_are_refused_as_an_example():
    with pytest.raises(KinestreamError, match="--time-unit"):
        Engine().teach("line", Trajectory(t=[0, 16, 33, 50], x=[0, 1, 2, 3], y=[0] * 4))


def test_the_wrong_number_of_axes_is_named(engine):
    with pytest.raises(KinestreamError, match="3-D and every example is 2-D"):
        engine.classify(Trajectory(x=[0, 1], y=[0, 1], z=[0, 1]))


def test_the_order_of_teaching_changes_nothing(engine):
    other = Engine()
    for label, path in reversed(lessons(SHAPES)):
        other.teach(label, path)
    attempt = stroke(SHAPES["check"], rng(9), sloppiness=0.2)
    assert other.library.version == engine.library.version
    assert other.classify(attempt) == engine.classify(attempt)


def test_a_list_of_trajectories_is_refused_by_name(engine):
    for method in (engine.classify, engine.recognize, engine.label, lambda paths: Engine().teach("star", paths)):
        with pytest.raises(KinestreamError, match=r"one Trajectory( or Clip)?, not a list"):
            method([stroke(SHAPES["star"], rng())])


def test_background_is_never_a_match():
    engine = taught({"circle": SHAPES["circle"], "None": SHAPES["zigzag"]})
    assert [match.label for match in engine.classify(stroke(SHAPES["zigzag"], rng()))] == ["circle"]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"x": [1, 2], "y": [1]}, "y has 1"),
        ({"x": ["a"], "y": [1]}, "x: could not convert"),
        ({"x": [[1, 2]], "y": [1]}, "one column"),
        ({"x": [1], "y": [1], "t": [None]}, "t is missing"),
        ({"x": [1], "y": [1], "t": np.array(["2026-01-01"], dtype="datetime64[D]")}, "dates"),
    ],
)
def test_a_malformed_trajectory_is_explained(columns, reason):
    with pytest.raises(KinestreamError, match=reason):
        Trajectory(**columns)
