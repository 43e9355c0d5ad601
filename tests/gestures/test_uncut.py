import numpy as np
import pytest

from kinestream import Engine, StreamSettings, Trajectory
from kinestream.errors import CannotFireWarning
from kinestream.paths.samples import SHAPES, perform
from tests.support.drawings import SWIPES, heard, performance, rng, stroke, taught

ELL = {"down": [(0, 1), (0, 0)], "right": SWIPES["right"], "L": [(0, 1), (0, 0), (0.8, 0)]}
IN_SPACE = {
    "push": [(0, 0, 0), (0, 0, 1)],
    "flat loop": np.insert(SHAPES["circle"], 1, 0, axis=1),
    "upright loop": np.insert(SHAPES["circle"], 2, 0, axis=1),
}


def wave(swings):
    return [(swing % 2, 0.02 * swing) for swing in range(swings + 1)]


@pytest.fixture(scope="module")
def swipes():
    return taught(SWIPES | {"wave": wave(4)})


@pytest.fixture(scope="module")
def ell():
    return taught(ELL)


def test_each_gesture_gives_one_event_that_says_why(engine):
    events = engine.recognize(performance(list(SHAPES)))
    assert [event.label for event in events] == list(SHAPES)
    for number, event in enumerate(events):
        assert event.start == pytest.approx(1 + 2.2 * number, abs=0.35)
        assert event.end == pytest.approx(2.2 + 2.2 * number, abs=0.35)
        assert engine.library.examples[event.nearest_example].label == event.label
        assert event.runner_up != event.label
        assert event.library == engine.library.version
    assert len({event.id for event in events}) == len(events)


def test_three_dimensions():
    assert heard(taught(IN_SPACE), performance(list(IN_SPACE), IN_SPACE)) == list(IN_SPACE)


def test_examples_with_no_times_fire_on_a_timed_stream():
    engine = Engine()
    engine.teach("zigzag", Trajectory(x=SHAPES["zigzag"][:, 0], y=SHAPES["zigzag"][:, 1]))
    assert heard(engine, performance(["zigzag", "circle"])) == ["zigzag"]


def test_a_slow_position_tag():
    engine, random, u_turn = Engine(), rng(), [(0, 0), (9, 0), (10, 1.5), (9, 3), (0, 3)]
    for _ in range(3):
        engine.teach("u-turn", stroke(u_turn, random, duration_s=20, rate_hz=1))
    walk = perform([stroke(u_turn, random, duration_s=25, rate_hz=1)], random, rest_s=10, rate_hz=1, jitter=0.05)
    assert heard(engine, walk) == ["u-turn"]


@pytest.mark.parametrize("size", [1e-3, 1e3])
def test_ten_minutes_of_jitter(swipes, size):
    x, y = rng().normal(0, size, (2, 18_000))
    assert heard(swipes, Trajectory(t=np.arange(18_000) / 30, x=x, y=y)) == []


def test_a_scribble_with_one_label_taught():
    scribble = stroke(rng().random((30, 2)), rng(), duration_s=8)
    assert heard(taught({"circle": SHAPES["circle"]}), scribble) == []


@pytest.mark.parametrize(
    ("made", "rest_s", "expected"),
    [
        (["L"], 1, ["L"]),
        (["down"], 1, ["down"]),
        (["down", "right"], 0.25, ["L"]),
        (["down", "right"], 1, ["down", "right"]),
    ],
)
def test_a_gesture_that_begins_like_another(ell, made, rest_s, expected):
    assert heard(ell, performance(made, ELL, rest_s=rest_s)) == expected


@pytest.mark.parametrize(("rest_s", "expected"), [(0.2, ["right"]), (1, ["right", "left"])])
def test_the_way_back_is_no_swipe(swipes, rest_s, expected):
    assert heard(swipes, performance(["right", "left"], SWIPES, rest_s=rest_s)) == expected


@pytest.mark.parametrize("swings", [4, 7, 10])
def test_a_wave_with_more_swings_is_one_event(swipes, swings):
    assert heard(swipes, perform([stroke(wave(swings), rng(1), duration_s=0.3 * swings)], rng())) == ["wave"]


@pytest.mark.parametrize("fault", ["jump", "wild fix", "lost", "gap"])
def test_no_gesture_is_made_out_of_a_jump(swipes, fault):
    t, (x, y) = np.arange(240) / 60, rng().normal(0, 0.002, (2, 240))
    x[120 : 121 if fault == "wild fix" else None] += 1
    if fault == "lost":
        x[115:120] = np.nan
    if fault == "gap":
        t[120:] += 0.5
    assert heard(swipes, Trajectory(t=t, x=x, y=y)) == []


def test_a_dropped_frame_does_not_lose_the_gesture(engine):
    path = performance(["circle"])
    path.x[[80, 95, 96]] = np.nan
    assert heard(engine, path) == ["circle"]


def test_a_clock_that_restarts_begins_a_run_with_new_ids(engine):
    once = performance(["star"])
    first, second = engine.recognize(Trajectory(**{c: np.tile(getattr(once, c), 2) for c in "txy"}))
    assert (first.label, first.start, first.end) == (second.label, second.start, second.end)
    assert first.id != second.id


def test_the_stream_carries_on_after_odd_times(engine):
    path = performance(["check", "star"])
    path.t[10], path.t[20], path.t[80:200:3] = 4e9, path.t[15], path.t[79:199:3]
    assert heard(engine, path) == ["check", "star"]


@pytest.mark.parametrize(
    ("label", "corners"),
    [
        ("zigzag", [(0, 1), (1, 1), (1, 0.6), (0, 0), (1, 0)]),
        ("circle", [(1, 0.5), (1, 1), (0, 1), (0, 0), (1, 0), (1, 0.5)]),
    ],
)
def test_teaching_one_false_event_as_background_stops_it_and_its_like(label, corners):
    engine, lookalike = taught({label: SHAPES[label]}), {"other": corners}
    mistakes, more = performance(["other"], lookalike, seed=2), performance(["other"] * 5, lookalike)
    assert heard(engine, more).count(label) >= 2
    engine.teach("none", mistakes)
    assert heard(engine, mistakes) == heard(engine, more) == []
    assert heard(engine, performance([label] * 5)) == [label] * 5


def test_a_close_lookalike_is_stopped_by_more_of_them():
    engine, lookalike = taught({"check": SHAPES["check"]}), {"v": [(0, 0.7), (0.4, 0), (1, 1)]}
    assert heard(engine, performance(["v"], lookalike)) == ["check"]
    engine.teach("none", performance(["v"] * 20, lookalike, seed=2))
    assert heard(engine, performance(["v"], lookalike)) == []
    assert heard(engine, performance(["check"])) == ["check"]


def test_a_stream_that_cannot_fire_is_reported(engine):
    path = performance(["star"])
    with pytest.warns(CannotFireWarning, match="no gesture has been taught"):
        Engine().recognize(path)
    with pytest.warns(CannotFireWarning, match="3-D and every example is 2-D"):
        engine.recognize(path.replace(z=path.x))
    with pytest.warns(CannotFireWarning, match="every step is a gap.*--time-unit"):
        engine.recognize(path.replace(t=1000 * path.t))


def test_kinds(engine):
    assert engine.recognize(performance(["star"]), kind="action") == []
    with pytest.raises(ValueError, match="gestures"):
        engine.recognize(performance(["star"]), kind="gestures")


def test_a_smooth_tremor_is_silent_within_its_dead_zone(swipes):
    engine, t = Engine(swipes.library), np.arange(3600) / 60
    engine.set_stream("*", StreamSettings(dead_zone=0.05))
    assert heard(engine, Trajectory(t=t, x=0.02 * np.sin(3 * t) ** 3, y=0.01 * np.sin(1.3 * t))) == []
    assert heard(engine, performance(["left"], SWIPES)) == ["left"]


def test_normalized_values_a_little_outside_their_range(engine):
    path = performance(["star"])
    x, y = (1.2 * (axis - axis.min()) / np.ptp(axis) - 0.1 for axis in (path.x, path.y))
    assert heard(engine, path.replace(x=x, y=y)) == ["star"]
