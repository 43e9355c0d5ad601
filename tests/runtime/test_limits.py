"""Bugs, outages and crowds of streams, as both runtimes meet them, with time injected."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine
from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from kinestream.registry import SERVICES
from kinestream.runtime.kafka.assigned_partition import AssignedPartition
from kinestream.runtime.kafka.faust_consumer import Progress
from kinestream.runtime.kafka.poison_pill import SKIP_AT, PoisonPillDetector
from kinestream.runtime.kafka.snapshots import Snapshots
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import GRACE_PERIOD_S, Partition
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.search import CandidateSearch
from kinestream.stages.encoder.stage import Encoder
from kinestream.stages.labeler.stage import Labeler
from kinestream.vision.pictures import encode_jpeg
from kinestream_schemas import Fact
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import DEAD_LETTERS, FRAMES, RECOGNITIONS, SPIKES
from tests.support.drawings import performance, rng, stroke
from tests.support.props import WALL
from tests.support.rig import Rig
from tests.support.subscribers import made_up

POINT = b'{"t": 1, "x": 1, "y": 1}'
STAR = next(stroke(SHAPES["star"], rng(1)).messages(end=False)).model_dump_json().encode()


def reasons(outgoing):
    return [json.loads(record.value)["reason"] for record in outgoing if record.topic is DEAD_LETTERS]


@pytest.mark.parametrize("method", ["extend", "flush"])
def test_a_bug_costs_one_dead_letter_and_no_other_stream_anything(engine, monkeypatch, method):
    sound = getattr(CandidateSearch, method)
    monkeypatch.setattr(
        CandidateSearch, method, lambda self, *a: 1 / 0 if self._stream == "default" else sound(self, *a)
    )
    rig = Rig(Encoder(engine.library, Options()))
    outgoing = rig.processor.process(rig.partition, [rig.record(STAR, key) for key in (b"a", b"default", b"b")])
    outgoing += rig.processor.punctuate(rig.partition, rig.now + 9)
    assert all("ZeroDivisionError" in reason for reason in reasons(outgoing))
    assert {record.key for record in outgoing if record.topic is DEAD_LETTERS} == {b"default"}
    # The classifier must not be left waiting for the stream that crashed either.
    assert {r.key for r in outgoing if r.topic is SPIKES and json.loads(r.value)["settled"]} == {b"a", b"default", b"b"}
    if method == "extend":
        with pytest.raises(ZeroDivisionError):  # offline it is raised
            Engine(engine.library).recognize(performance(["star"]))


def test_streams_that_come_and_go_under_a_backlog_take_bounded_room(engine, monkeypatch):
    monkeypatch.setattr(Encoder, "max_streams", 50)
    rig, outgoing = Rig(Encoder(engine.library, Options())), []
    rig.feed(STAR, b"first")
    for number in range(2000):
        rig.now += 1
        outgoing += (
            rig.feed(POINT, b"%d" % number) + rig.feed(POINT, b"steady") + rig.processor.punctuate(rig.partition, 0)
        )
        assert len(rig.partition.streams) <= 50
    assert ("steady" in rig.partition.streams, reasons(outgoing)) == (True, [])
    assert [(record.key, json.loads(record.value)["settled"]) for record in outgoing] == [(b"first", True)]


def test_too_many_streams_at_once_are_reported_and_none_is_forgotten_that_a_replay_would_meet(monkeypatch):
    monkeypatch.setattr(Labeler, "max_streams", 5)
    rig = Rig(Labeler(Library(), Options()))
    rig.partition.safe_offset = 2
    for number in range(9):
        rig.feed(POINT, b"%d" % number)
    (reason,) = reasons(rig.processor.punctuate(rig.partition, 0))
    assert ("more than 5 streams" in reason, sorted(rig.partition.streams)) == (True, list("2345678"))


def test_a_held_event_outlasts_an_encoder_that_is_down_for_long(engine):
    encoder, classifier = Rig(Encoder(engine.library, Options())), Rig(Classifier(engine.library, Options()))

    def classify(spikes):
        return [json.loads(out.value)["label"] for r in spikes for out in classifier.feed(r.value, headers=r.headers)]

    def wait_long():
        for _ in range(4):
            classifier.now += STREAM_EXPIRY_S
            classifier.processor.punctuate(classifier.partition, classifier.now)

    path = performance(["star"])
    messages = (points.model_dump_json().encode() for points in path.messages(1))
    while not ((held := classifier.partition.streams.get("s")) and held.state.nms.pending):
        assert classify(encoder.feed(next(messages))) == []
    wait_long()
    assert classify(encoder.processor.punctuate(encoder.partition, encoder.now + 9)) == ["star"]
    wait_long()
    assert classifier.partition.streams == {}


def test_sensors_get_time_to_come_back_after_an_outage():
    rig = Rig(Labeler(Library(), Options()))
    rig.feed(POINT, b"cut off")
    rig.partition.note_contact(rig.now)
    rig.partition.note_contact(back := rig.now + 30)
    rig.now = back + 1
    rig.feed(POINT, b"new")
    assert [rig.partition.mark_silent(back + wait) for wait in (3, GRACE_PERIOD_S + 1)] == [["new"], ["cut off"]]


@pytest.mark.parametrize(("stopping", "going_on", "waits"), [(2, 0, False), (3, 2, True), (3, 9, False)])
def test_most_of_a_partition_s_streams_stopping_at_once_is_taken_for_a_delay(stopping, going_on, waits):
    rig = Rig(Labeler(Library(), Options()))
    for number in range(stopping + going_on):
        rig.now += 0.05 + 1.8 * (number == stopping)
        rig.feed(POINT, b"%d" % number)
    assert len(rig.partition.mark_silent(102.2)) == (0 if waits else stopping)
    assert len(rig.partition.mark_silent(105.5)) >= stopping * waits


def test_a_partition_that_always_lags_still_knows_up_to_when_it_has_everything():
    assigned, moments = AssignedPartition(Snapshots("", None, Partition(0), 0), crash_count=0), []
    for second in range(1, 10):
        assigned.partition.next_offset = 100 * (second - 2)
        moments.append(assigned.watermark(Progress(0, 0, 100 * second, 100 * second, as_of=second)))
    assert moments == [0, 0, 1, 1, 3, 3, 5, 5, 7]


@given(st.lists(st.integers(2, 600), max_size=20))
def test_deaths_that_do_not_fall_twice_on_one_record_convict_none(lives):
    crash_count = 0
    for steps in lives:
        poison_pills = PoisonPillDetector(crash_count)
        crash_count = [poison_pills.step() for _ in range(steps)][-1]
        assert crash_count < SKIP_AT


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
HEADERS = st.lists(
    st.tuples(st.sampled_from(["t", "end", "time_unit", "kinestream_origin"]), st.none() | st.binary(max_size=9))
)


def spoilt(sound):
    """Any bytes, any JSON, and a sound record with a few bytes or a few fields changed."""
    patched = st.tuples(st.integers(0, len(sound)), st.binary(max_size=4), st.integers(0, 9))
    values = st.none() | st.binary() | patched.map(lambda p: sound[: p[0]] + p[1] + sound[p[0] + p[2] :])
    changes = JSON
    if sound.startswith(b"{"):
        fields = json.loads(sound)
        changes |= st.dictionaries(st.sampled_from(sorted(fields)), JSON, max_size=2).map(lambda own: fields | own)
    return values | changes.map(lambda value: json.dumps(value).encode())


@pytest.mark.parametrize("service", SERVICES)
def test_no_record_crashes_a_stage_or_changes_what_its_neighbor_gets(engine, service):
    library = engine.library.with_change(engine.library.plan_add([Fact(object="wand", action="star")]))
    stage, ended = (
        SERVICES[service].stage_type(library, Options(saliency="contrast")),
        STAR.replace(b'"end":false', b'"end":true'),
    )
    spikes = Rig(Encoder(library, Options())).feed(ended)[0].value
    sound = {FRAMES: encode_jpeg(WALL[:48, :64]), SPIKES: spikes, RECOGNITIONS: made_up("star").value}.get(
        SERVICES[service].input, ended
    )
    alone, codec = [record.value for record in Rig(stage).feed(sound, b"neighbor")], SnapshotCodec(stage)

    @settings(max_examples=60)
    @given(st.lists(st.tuples(spoilt(sound), HEADERS), max_size=6))
    def check(faults):
        rig = Rig(stage)
        neighbor, records = (
            rig.record(sound, b"neighbor"),
            [rig.record(value, b"s", headers) for value, headers in faults],
        )
        outgoing = rig.processor.process(rig.partition, [*records, neighbor])
        assert [record.value for record in outgoing if record.key == b"neighbor"] == alone
        assert not any(
            "please report" in reason for reason in reasons(outgoing + rig.processor.punctuate(rig.partition, 999))
        )
        for stream in rig.partition.streams.values():
            assert codec.dump(codec.load(codec.dump(stream))) == codec.dump(stream)

    check()
