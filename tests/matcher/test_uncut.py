"""Streams: one event for each action, and none for anything else."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Clip, Engine
from kinestream.decision.scheduling import MAX_MERGED_S
from kinestream.errors import CannotFireWarning
from kinestream.vision.figures import Studio, kick
from tests.support.drawings import rng
from tests.support.footage import ACTIONS, SECONDS, action_engine, changed, film, labels

SHOW = film(ACTIONS)
EMPTY = Clip(np.arange(200) / 25, [film(["kick"]).frames[0]] * 200)


def heard(clip):
    return labels(action_engine().recognize(clip, kind="action"))


def test_each_action_is_one_event_with_its_start_end_and_reasons():
    events, start = action_engine().recognize(SHOW, kind="action"), 0.8
    assert labels(events) == ACTIONS
    for event in events:
        assert (event.start, event.end) == pytest.approx((start, start + SECONDS[event.label]), abs=0.25)
        assert (event.kind, event.library) == ("action", action_engine().library.version)
        assert action_engine().library.clips[event.nearest_example].label == event.label != event.runner_up
        start += SECONDS[event.label] + 1.6
    assert action_engine().recognize(SHOW, kind="gesture") == []


@settings(max_examples=8)
@given(
    st.permutations(ACTIONS),
    st.sampled_from([8, 12, 15, 24, 30, 60]),
    st.floats(0.8, 1.3),
    st.sampled_from([(160, 120), (320, 180), (360, 480)]),
    st.sampled_from([50, 120, 240, 300]),
    st.sampled_from([0, -40, 1.8e9]),
)
def test_labels_do_not_change_with_the_camera_the_pace_or_the_clock(order, fps, pace, size, azimuth_deg, origin):
    clip = film(order, fps=fps, pace=pace, size=size, azimuth_deg=azimuth_deg, height=0.45)
    assert heard(Clip(clip.t + origin, clip.frames)) == order


def test_frames_at_uneven_times():
    clip = film(ACTIONS, fps=60)
    kept = np.flatnonzero(rng(0).random(len(clip)) < 0.35)
    assert heard(Clip(clip.t[kept], [clip.frames[i] for i in kept])) == ACTIONS


def test_two_kicks_a_second_apart_are_two_events_and_an_untaught_wave_is_none():
    assert heard(film(["kick", "kick", "wave", "sit"], rest_s=0.5)) == ["kick", "kick", "sit"]


def test_getting_up_is_not_sitting_down():
    sitting = film(["sit"])
    there_and_back = [*sitting.frames, *sitting.frames[::-1]]
    assert heard(Clip(np.arange(len(there_and_back)) / 25, there_and_back)) == ["sit"]


def test_actions_with_no_rest_between_them():
    assert heard(film(["kick", "walk", "sit"], rest_s=0)) == ["kick", "walk", "sit"]


def test_an_action_that_goes_on_is_one_event_up_to_a_limit():
    def waving(seconds):
        def movement(progress):
            return {"spread_right": 2.2 + 0.5 * np.sin(9 * progress * seconds)}

        return Studio(10, seed=3).film([(movement, seconds)], fps=12.5)

    engine = Engine(action_engine().library)
    engine.teach("wave", waving(2.5))
    (event,) = engine.recognize(waving(12), kind="action")
    assert (event.label, event.end - event.start) == ("wave", pytest.approx(12, abs=0.5))
    events = engine.recognize(waving(40), kind="action")
    assert labels(events) == ["wave", "wave"]
    assert events[0].end - events[0].start <= MAX_MERGED_S


def test_a_small_actor_in_a_corner_is_found_beside_a_flickering_lamp():
    def wide(frame, t):
        scene = np.full((240, 320, 3), 150.0)
        scene[120:, :160] = cv2.resize(frame, (160, 120), interpolation=cv2.INTER_AREA)
        scene[20:26, 290:296] = 150 + 100 * np.sin(20 * t)
        return scene

    assert heard(changed(SHOW, wide)) == ACTIONS


def shaken(frame, t):
    shift = np.array([[1, 0, 2 * np.sin(9 * t)], [0, 1, 1.5 * np.cos(7 * t)]])
    return cv2.warpAffine(frame, shift, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


DISTURBANCES = {
    "dim": lambda frame, _: frame * 0.25,
    "grain": lambda frame, t: frame + rng(int(100 * t)).normal(0, 8, frame.shape),
    "lights switch": lambda frame, t: frame * (1.0 if t % 3 < 1.7 else 0.4),
    "a slow fade": lambda frame, t: frame * (0.7 + 0.3 * np.sin(t)),
    "a hand holds the camera": shaken,
    "the frame size changes": lambda frame, t: frame if t < 4.4 else cv2.resize(frame, (256, 200)),
}


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_a_disturbance_makes_no_action_and_hides_none(disturbance):
    assert heard(changed(EMPTY, DISTURBANCES[disturbance])) == []
    assert heard(changed(SHOW, DISTURBANCES[disturbance])) == ACTIONS


@pytest.mark.parametrize("scene_s", [0.1, 0.3, 1.0])
def test_cuts_between_still_scenes_make_no_action(scene_s):
    rooms = [Studio(40 * seed, seed=seed // 2).film([(kick, 0.1)], rest_s=0).frames[1] for seed in range(6)]
    assert heard(changed(EMPTY, lambda _, t: rooms[int(t / scene_s) % 6])) == []


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (300, 2), (16, 16)])
def test_noise_in_frames_of_any_shape_makes_no_action(size):
    assert heard(changed(EMPTY[:60], lambda _, t: rng(int(100 * t)).integers(100, 140, size))) == []


def test_repeated_backward_and_wild_times_and_a_restart_lose_no_later_action():
    t = SHOW.t.copy()
    t[5], t[8], t[12] = t[4], t[6], 9e9
    events = action_engine().recognize(Clip(np.tile(t, 2), SHOW.frames * 2), kind="action")
    assert labels(events) == 2 * ACTIONS
    assert len({event.id for event in events}) == 6


@pytest.mark.parametrize(
    ("engine", "t", "reason"),
    [
        (Engine, SHOW.t, "no action has been taught"),
        (action_engine, 1000 * SHOW.t, "time-unit"),
        (action_engine, 0 * SHOW.t, "rising"),
    ],
)
def test_a_stream_that_cannot_fire_says_so_once(engine, t, reason):
    with pytest.warns(CannotFireWarning, match=reason) as caught:
        assert engine().recognize(Clip(t, SHOW.frames), kind="action") == []
    assert len(caught) == 1
