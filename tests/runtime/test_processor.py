"""What both runtimes share, with time injected."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinestream import KinestreamError
from kinestream.library.library import Library
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from kinestream.stages.labeler.stage import Labeler
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.drawings import performance
from tests.support.rig import Rig

POINT = b'{"t": 1, "x": 1, "y": 1}'


def spikes_of(engine, size=32):
    rig = Rig(Encoder(engine.library, Options()))
    messages = performance(["star", "circle"]).messages(size)
    return [out for points in messages for out in rig.feed(points.model_dump_json().encode())]


def test_a_replayed_record_is_dropped_but_a_remade_topic_s_is_not():
    rig = Rig(Labeler(Library(), Options()))
    assert len(rig.feed(POINT)) == 1
    rig.rewind()
    assert rig.feed(POINT) == []
    rig.rewind()
    rig.now += 60
    assert len(rig.feed(POINT)) == 1


def test_repeats_from_the_service_before_are_dropped(engine):
    spikes, stage = spikes_of(engine), Classifier(engine.library, Options())

    def events(records):
        rig = Rig(stage)
        return [out.value for record in records for out in rig.feed(record.value, headers=record.headers)]

    assert len(events(spikes)) == 2
    assert events(spikes[:-2] + spikes + spikes) == events(spikes)


def test_volleys_of_another_code_are_refused_by_name(engine):
    volleys = json.loads(spikes_of(engine)[0].value)
    rig = Rig(Classifier(Library(), Options()))
    (letter,) = rig.feed(json.dumps(volleys | {"code": 99}).encode())
    assert "code 99" in json.loads(letter.value)["reason"]


@pytest.mark.parametrize(("spacing_s", "silence_s"), [(0.02, 1), (1, 3), (30, 5)])
def test_silence_is_judged_against_the_stream_s_own_spacing(spacing_s, silence_s):
    rig = Rig(Labeler(Library(), Options()))
    for _ in range(5):
        rig.now += spacing_s
        rig.feed(POINT)
    assert rig.partition.mark_silent(rig.now + silence_s - 0.1) == []
    assert rig.partition.mark_silent(rig.now + silence_s + 0.1) == ["s"]


def test_an_idle_stream_expires_and_a_busy_one_does_not():
    rig = Rig(Labeler(Library(), Options()))
    rig.feed(POINT, key=b"idle")
    for _ in range(100):
        rig.now += 10
        rig.feed(POINT, key=b"busy")
        rig.processor.punctuate(rig.partition, rig.now + 6)
    assert list(rig.partition.streams) == ["busy"]


def test_a_stream_that_cannot_fire_is_reported_once():
    rig = Rig(Encoder(Library(), Options()))
    dead_letters = [out for t in range(50) for out in rig.feed(json.dumps({"t": t / 30, "x": t, "y": 0}).encode())]
    assert [letter.topic for letter in dead_letters] == [DEAD_LETTERS]
    assert "no gesture has been taught" in json.loads(dead_letters[0].value)["reason"]


def test_a_stroke_number_of_any_size_survives_a_snapshot():
    rig, codec = Rig(Labeler(Library(), Options())), SnapshotCodec(Labeler)
    rig.feed(json.dumps({"x": 1, "y": 1, "stroke": 10**30 + 1}).encode())
    assert codec.load(codec.dump(rig.partition.streams["s"])).state.stroke == 10**30 + 1


def test_a_newer_snapshot_is_refused_by_name():
    with pytest.raises(KinestreamError, match="format 3"):
        SnapshotCodec(Labeler).load(b'{"format": 3}')


anything = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3), st.lists)
messages = st.dictionaries(st.sampled_from(["t", "x", "y", "z", "stroke", "end", "time_unit"]), anything)
points = st.fixed_dictionaries({"x": st.floats(), "y": st.floats()}, optional={"t": st.floats(), "z": st.floats()})


@given(st.lists(st.binary() | (messages | points).map(lambda message: json.dumps(message).encode()), max_size=12))
def test_any_record_gets_exactly_one_answer_from_the_labeler(values):
    rig = Rig(Labeler(Library(), Options()))
    assert [len(rig.feed(value)) for value in values] == [1] * len(values)
