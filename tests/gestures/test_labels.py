"""A label's settings, and what teaching says back."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError, LabelSettings
from kinestream.paths.samples import SHAPES, perform
from kinestream.runtime.local_pipeline import LocalPipeline
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from tests.support.drawings import SWIPES, heard, lessons, performance, rng, stroke, taught

SQUARE = np.array([[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]])


def set_up(shapes, **chosen):
    engine = taught(shapes)
    for label, fields in chosen.items():
        engine.set_label(label, LabelSettings(**fields))
    return engine


@pytest.fixture(scope="module")
def lenient():
    shapes = {label: SHAPES[label] for label in ("zigzag", "check", "circle", "star")} | {"square": SQUARE}
    everything = {"any_rotation": True, "any_mirror": True, "any_start": True}
    return set_up(
        shapes, zigzag={"any_rotation": True}, check={"any_mirror": True}, square={"any_start": True}, circle=everything
    )


def turned(corners, angle):
    return corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def made(engine, corners, seed=0):
    return heard(engine, performance(["it"], {"it": corners}, seed))


@settings(max_examples=25)
@given(st.floats(0, 2 * np.pi), st.sampled_from([1, -1]))
def test_any_rotation(lenient, angle, sign):
    assert made(lenient, turned(SHAPES["zigzag"], angle)) == ["zigzag"]
    assert made(lenient, turned(SHAPES["circle"] * [sign, 1], angle)) == ["circle"]


@given(st.integers(0, 3), st.floats(0, 1))
def test_any_start(lenient, side, share):
    corners = np.roll(SQUARE[:-1], -side - 1, axis=0)
    start = corners[-1] + share * (corners[0] - corners[-1])
    assert made(lenient, np.array([start, *corners, start])) == ["square"]


def test_a_setting_allows_only_what_it_names_and_only_for_its_label(engine, lenient):
    mirrored = SHAPES["check"] * [-1, 1]
    assert (made(lenient, mirrored), made(engine, mirrored)) == (["check"], [])
    for corners in (SHAPES["zigzag"] * [-1, 1], turned(SHAPES["check"], np.pi), turned(SHAPES["star"], np.pi)):
        assert made(lenient, corners) == []
    assert lenient.recognize(performance(["check"]))[0].nearest_example in lenient.library.examples


def test_a_threshold_decides_cut_and_uncut_alike():
    engine, sloppy = taught(SHAPES), stroke(turned(SHAPES["check"], 0.35), rng(), sloppiness=0)
    best = engine.classify(sloppy)[0]
    assert (best.label, 0.4 < best.score < 0.85) == ("check", True)
    for threshold, expected in ((0.3, ["check"]), (0.97, [])):
        engine.set_label("check", LabelSettings(threshold=threshold))
        assert [match.label for match in engine.classify(sloppy) if match.accepted] == expected
        assert heard(engine, perform([sloppy], rng())) == expected


def test_a_cool_down_is_its_label_s_alone_and_ends_with_the_run():
    engine, path = set_up(SHAPES, star={"cool_down": 5}), performance(["star", "check", "star", "check", "star"])
    assert heard(engine, path) == ["star", "check", "check", "star"]
    twice = performance(["star"])
    assert heard(engine, twice.replace(**{name: np.tile(getattr(twice, name), 2) for name in "txy"})) == ["star"] * 2


@pytest.mark.parametrize(
    ("fields", "has_background", "refitted"),
    [
        ({"cool_down": 5}, False, []),
        ({"cool_down": 5}, True, []),
        ({"threshold": 0.9}, False, []),
        ({"threshold": 0.9}, True, ["classifier"]),  # It decides which stretches of `none` come near to firing.
        ({"any_mirror": False}, False, []),
        ({"any_mirror": True}, False, ["encoder", "classifier"]),
    ],
)
def test_a_setting_refits_only_the_models_that_depend_on_it(fields, has_background, refitted):
    engine, path = taught({label: SHAPES[label] for label in ("check", "star")}), performance(["star"] * 3)
    if has_background:
        engine.teach("none", performance(["circle"]))
    before = Encoder(engine.library, Options()), Classifier(engine.library, Options())
    engine.set_label("star", LabelSettings(**fields))
    encoder, classifier = after = [stage.with_library(engine.library, Options()) for stage in before]
    assert (encoder.templates is not before[0].templates) == ("encoder" in refitted)
    assert (classifier.networks is not before[1].networks) == ("classifier" in refitted)
    events = list(LocalPipeline(after).feed("default", next(path.messages())))
    assert events
    assert events == Engine(engine.library).recognize(path)


def test_settings_add_up_are_stored_go_with_their_label_and_are_refused_where_they_mean_nothing(data):
    engine = taught({label: SHAPES[label] for label in ("check", "star")}, data)
    engine.set_label("star", LabelSettings(any_mirror=True))
    engine.set_label("star", LabelSettings(cool_down=2))
    assert Engine(data).library.label_settings("star") == LabelSettings(any_mirror=True, cool_down=2)
    engine.forget("star")
    assert engine.library.label_rules == []
    for label, reason in (("star", "none is labelled 'star'"), ("check", "ends where it began")):
        with pytest.raises(KinestreamError, match=reason):
            engine.set_label(label, LabelSettings(any_start=True))


def test_good_examples_get_no_remark(engine, lenient):
    assert engine.review() == lenient.review() == []


def test_an_example_unlike_its_label_s_others_is_named():
    engine = taught(SHAPES)
    engine.teach("check", stroke(SQUARE, rng()).replace(recording="oops.csv"))
    ((kind, labels, text),) = engine.review()
    assert (kind, labels, "oops.csv" in text) == ("unlike", ("check",), True)


def test_labels_that_will_be_confused_are_named_also_when_a_setting_makes_them_so():
    engine = taught(SHAPES | SWIPES)
    for lesson in lessons({"oval": SHAPES["circle"] * [1, 0.9]}, seed=3):
        engine.teach(*lesson)
    engine.set_label("left", LabelSettings(any_mirror=True))
    assert [finding[:2] for finding in engine.review()] == [
        ("confused", ("circle", "oval")),
        ("confused", ("left", "right")),
    ]


def test_a_label_that_fires_on_the_background_is_named():
    engine = taught(SHAPES)
    engine.teach("none", performance(["star"], seed=8))
    assert [finding[:2] for finding in engine.review()] == [("background", ("star", "none"))]


def test_idle_ends_are_trimmed_from_examples_but_not_from_background():
    engine, path = Engine(), performance(["star"], rest_s=5)
    for label in ("star", "none"):
        engine.teach(label, path)
    seconds = {example.label: round(example.t[-1] - example.t[0]) for example in engine.library.examples.values()}
    assert seconds == {"star": 2, "none": 11}


def test_settings_that_would_make_too_many_versions_are_refused_whichever_comes_last():
    everything, engine = LabelSettings(any_rotation=True, any_mirror=True, any_start=True), Engine()
    for seed in range(26):
        engine.teach("star", stroke(SHAPES["star"], rng(seed)))
    engine.set_label("star", everything)
    with pytest.raises(KinestreamError, match="up to 10,000 versions"):
        engine.teach("star", stroke(SHAPES["star"], rng(99)))
    engine.teach("circle", stroke(SHAPES["circle"], rng()))
    with pytest.raises(KinestreamError, match="up to 10,000 versions"):
        engine.set_label("circle", everything)
