"""The motion gate and the debouncer. Neither depends on the saliency method, so these tests use no model."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Clip, Engine, Recognition, StreamSettings
from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.detector import stage
from kinestream.vision.pictures import encode_jpeg
from tests.support.drawings import offline
from tests.support.footage import labels
from tests.support.props import BALL, CUP, PLAIN, RED_TRIANGLE, SHOW, WALL, clip_of, grainy, shown, waved
from tests.support.rig import Rig


def objects(clip):
    return Engine(saliency="contrast").recognize(clip, kind="object")


def rig():
    return Rig(stage.Detector(Library(), Options(saliency="contrast")))


def events_of(outgoing):
    return offline([Recognition.model_validate_json(out.value) for out in outgoing])


@pytest.fixture
def detections(monkeypatch):
    """A list that gets an entry each time that the stage runs DSSD."""
    calls, detect = [], stage.detect
    monkeypatch.setattr(stage, "detect", lambda *arguments: calls.append(1) or detect(*arguments))
    return calls


def test_an_event_for_each_appearance_and_change_within_a_second_and_none_for_an_empty_scene():
    events = objects(grainy(SHOW))
    assert labels(events) == ["white rectangle", "red circle", "red triangle", "red triangle"]
    assert [(int(event.start), int(event.end)) for event in events] == [(1, 1), (2, 2), (3, 3), (5, 5)]
    assert len({event.id for event in events}) == 4
    assert (events[1].color, events[1].shape, round(events[1].box.top, 1)) == ("red", "circle", 0.4)


def test_a_still_scene_needs_the_network_once(detections):
    assert labels(objects(grainy(clip_of((shown(CUP), 8))))) == ["white rectangle"]
    assert len(detections) == 1


def test_an_object_that_keeps_moving_is_one_event_and_needs_few_detections(detections):
    clip = clip_of(waved(SHAPES["circle"], BALL).frames[20:60] * 8)
    assert labels(objects(clip)) == ["red circle"]
    assert len(detections) < len(clip) / 30


def test_something_that_flashes_by_is_no_event():
    assert objects(clip_of((PLAIN, 1), (shown(BALL, PLAIN), 0.16), (PLAIN, 1))) == []
    assert labels(objects(clip_of((shown(CUP), 1), (WALL, 0.16), (shown(CUP), 1)))) == ["white rectangle"]


def test_photographs_seconds_apart_give_the_same_events_live_and_offline():
    clip = Clip([0, 5, 10, 15, 20], [shown(prop) for prop in (CUP, CUP, BALL, RED_TRIANGLE, CUP)], stream="s")
    live, outgoing = rig(), []
    for frame in clip.messages(end=False):
        outgoing += live.feed(frame.image, headers=frame.headers())
        live.now += 6
        outgoing += live.processor.punctuate(live.partition, live.now)
    assert events_of(outgoing) == objects(clip)
    assert labels(objects(clip)) == ["white rectangle", "red circle", "red triangle", "white rectangle"]


@settings(max_examples=5)
@given(st.lists(st.integers(1, len(SHOW) - 1), min_size=1, max_size=6))
def test_a_takeover_at_any_frame_changes_no_event(cuts):
    assert events_of(rig().with_takeovers(SHOW.messages(), cuts)) == objects(SHOW)


def test_a_takeover_after_its_frames_expired_repeats_no_event():
    assert labels(events_of(rig().with_takeovers(SHOW.messages(), [40], expired=True))) == labels(objects(SHOW))


def test_a_mirrored_stream_has_a_mirrored_box_and_a_new_size_or_clock_is_no_fault():
    engine = Engine(saliency="contrast")
    engine.set_stream("s", StreamSettings(mirror=True))
    (event,) = engine.recognize(Clip([0], [BALL.draw(PLAIN, 0.3, 0.5)], stream="s"), kind="object")
    assert event.box.left > 0.6
    live, sizes = rig(), [shown(BALL), shown(BALL)[40:200], shown(BALL)[:1, :1], shown(BALL)]
    sent = [
        (encode_jpeg(picture), b"%f" % (start + step / 10))
        for start, picture in zip((5, 6, 7, 0), sizes, strict=True)
        for step in range(10)
    ]
    outgoing = [out for image, t in sent for out in live.feed(image, headers=[("t", t)])]
    assert [(event.label, event.start) for event in events_of(outgoing)] == [("red circle", 5), ("red circle", 0)]


def test_an_outline_on_the_line_between_two_shapes_is_one_event():
    def clipped(corner):
        outline = np.array([[100, 60], [220 - corner, 60], [220, 60 + corner], [220, 180], [100, 180]])
        return cv2.fillPoly(PLAIN.copy(), [outline], (200, 30, 30))

    pair = clipped(50), clipped(64)
    assert [Engine(saliency="contrast").detect(picture).shape for picture in pair] == ["rectangle", "polygon"]
    assert labels(objects(clip_of(*[(picture, 1.5) for picture in 2 * pair]))) == ["red rectangle"]


@pytest.mark.parametrize("level", [0, 30, 230, 255])
def test_the_score_of_the_starkest_object_is_one(level):
    picture = cv2.circle(np.full_like(WALL, level), (160, 120), 60, (0, 255, 0), -1)
    assert [round(event.score, 1) for event in objects(Clip([0], [picture]))] == [1]
