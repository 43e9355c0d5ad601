import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Clip, Engine, KinestreamError, StreamSettings
from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.encoder.stage import Encoder
from kinestream.stages.tracker.stage import Tracker
from kinestream.vision.props import TEXTURES, Prop, texture
from kinestream_schemas import Points
from tests.support.drawings import rng
from tests.support.footage import labels
from tests.support.props import BALL, CUP, WALL, clip_of, grainy, shown, waved, waving
from tests.support.rig import Rig

STAR = waved(SHAPES["star"], stream="s")


def rig():
    return Rig(Tracker(Library(), Options()))


@settings(max_examples=12)
@given(
    st.sampled_from(list(SHAPES)),
    st.builds(
        Prop, st.sampled_from(["white", "red", "yellow", "purple"]), st.sampled_from([3, 4, 40]), held=st.booleans()
    ),
    st.sampled_from(TEXTURES),
    st.sampled_from([15, 30]),
    st.integers(0, 99),
)
def test_the_path_is_the_object_s_and_a_gesture_taught_with_a_mouse_fires(engine, label, prop, pattern, fps, seed):
    clip = waved(SHAPES[label], prop, texture(pattern, rng(seed), (70, 110, 95)), stream="cam", seed=seed, fps=fps)
    (track,), true = engine.track(clip), waving(SHAPES[label], seed, fps)
    first = np.searchsorted(true.t, track.t[0])
    assert track.t.tolist() == true.t[first:].tolist()
    assert np.hypot(track.x - true.x[first:], track.y - true.y[first:]).max() < 0.05
    assert [(event.stream, event.label) for event in engine.recognize(track)] == [("cam:object", label)]


def test_a_run_ends_when_the_object_is_lost_and_another_begins_when_it_is_back(engine):
    clip = clip_of(waved(SHAPES["circle"]).frames, (WALL, 1), waved(SHAPES["zigzag"], BALL).frames)
    first, second = engine.track(clip)
    assert first.t[-1] < 3.3 < 4.2 < second.t[0]
    assert labels(engine.recognize(clip, kind="gesture")) == ["circle", "zigzag"]


def test_an_object_that_is_hidden_for_an_instant_carries_on_its_run(engine):
    frames = waved(SHAPES["circle"]).frames
    assert len(engine.track(clip_of(frames[:36], (WALL, 0.08), frames[38:]))) == 1


def test_a_run_ends_when_the_object_is_put_down_and_another_object_takes_over():
    (track,) = Engine().track(clip_of(STAR.frames, (STAR.frames[-1], 6)))
    assert 5 < track.t[-1] < 6
    path, table = waving(SHAPES["check"]), Prop("yellow", 3, 0.1).draw(WALL, 0.15, 0.85)
    slid = [Prop("yellow", 3, 0.1).draw(WALL, 0.15, y) for y in np.r_[[0.5] * 10, np.linspace(0.5, 0.85, 15)]]
    first, second = Engine().track(clip_of(slid, BALL.film(table, path.t, path.x, path.y).frames))
    assert (round(first.y[-1], 1), round(second.x[-1], 1)) == (0.8, round(path.x[-1], 1))


def passing():
    return [Prop("blue", 4, 0.12).draw(WALL, x, 0.5) for x in np.linspace(-0.2, 1.55, 60)]


@pytest.mark.parametrize(
    "scenes",
    [
        lambda: [(shown(CUP), 2)],
        lambda: [[CUP.draw(WALL, 0.6 + 0.004 * np.sin(step), 0.5 + 0.004 * np.cos(step)) for step in range(50)]],
        lambda: [(shown(CUP), 1), (shown(CUP) // 2, 1), (shown(CUP), 1)],
        lambda: [(shown(BALL), 1), (shown(CUP, WALL[::-1].copy()), 1)],
        lambda: [passing()],
    ],
    ids=["still", "a tremor", "the lights", "a cut", "passing by"],
)
def test_nothing_is_published_when_nothing_is_waved(scenes):
    assert Engine().track(grainy(clip_of(*scenes()))) == []


def test_a_camera_s_settings_apply_once_and_those_for_other_sensors_not_at_all(engine):
    everything, clip = Engine(engine.library), waved(SHAPES["check"] * [-1, 1], stream="cam")
    everything.set_stream("*", StreamSettings(mirror=True, y_down=True, dead_zone=3, time_unit="ms"))
    assert labels(everything.recognize(clip, kind="gesture")) == ["check"]
    everything.set_stream("*:object", StreamSettings(dead_zone=3))
    assert everything.recognize(clip, kind="gesture") == []


def test_a_gesture_is_taught_from_a_clip():
    engine = Engine()
    for seed in range(2):
        engine.teach("star", waved(SHAPES["star"], seed=seed), kind="gesture")
    assert all(example.t[-1] - example.t[0] < 1.8 for example in engine.library.examples.values())
    assert engine.best(waving(SHAPES["star"], seed=5)).label == "star"
    for clip, reason in (
        (clip_of((shown(CUP), 1)), "no object moves"),
        (clip_of(STAR.frames, (WALL, 1), STAR.frames), "followed 2 times"),
    ):
        with pytest.raises(KinestreamError, match=reason):
            engine.teach("star", clip, kind="gesture")


@settings(max_examples=8)
@given(st.lists(st.integers(1, len(STAR) - 1), min_size=1, max_size=6))
def test_a_takeover_at_any_frame_changes_no_point(cuts):
    assert rig().with_takeovers(STAR.messages(), cuts) == rig().with_takeovers(STAR.messages(), []) != []


def test_a_takeover_after_its_frames_expired_finds_the_object_again():
    sent = [json.loads(out.value) for out in rig().with_takeovers(STAR.messages(), [40], expired=True)]
    assert [points["t"] for points in sent[-2:]] == [[STAR.t[-1]], []]


def test_a_camera_that_falls_silent_ends_its_run_under_the_longest_id():
    live, key = rig(), b"c" * 200
    for frame in STAR[:50].messages(end=False):
        live.feed(frame.image, key, frame.headers())
    (last,) = live.processor.punctuate(live.partition, live.now + 10)
    assert (last.key, Points.model_validate_json(last.value).end) == (key + b":object", True)


@given(
    st.lists(
        st.tuples(
            st.integers(20, 60),
            st.sampled_from([0, 1e-9, 0.04, 0.04, 0.3, -0.1, -5, 1e6]),
            st.sampled_from([1, 1, 1, 1, 3, 240]),
        ),
        min_size=1,
        max_size=14,
    )
)
def test_no_order_size_or_timing_of_frames_breaks_a_run(shots):
    times = np.cumsum([step for _, step, _ in shots])
    for track in Engine().track(Clip(times, [STAR.frames[number][::skip] for number, _, skip in shots])):
        assert (np.diff(track.t) > 0).all()
        assert np.isfinite([track.x, track.y]).all()


def test_a_tracker_that_stalls_is_no_silence_to_the_encoder(engine):
    sent = rig().with_takeovers(STAR.messages(), [])

    def spikes(stalls):
        encoder, outgoing = Rig(Encoder(engine.library, Options())), []
        for out in sent:
            outgoing += encoder.feed(out.value, out.key, out.headers)
            outgoing += encoder.processor.punctuate(encoder.partition, encoder.now + 60) if stalls else []
        return outgoing

    assert spikes(stalls=True) == spikes(stalls=False) != []
