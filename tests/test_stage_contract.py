"""What every stage in the registry must do, whatever it computes."""

import json
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine, KinestreamError
from kinestream.paths.samples import SHAPES
from kinestream.records import frame_record, points_record
from kinestream.registry import SERVICES
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.stage import Options
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.drawings import lessons, performance
from tests.support.footage import MODELS, action_engine, film
from tests.support.props import waved
from tests.support.rig import Rig

pytestmark = [pytest.mark.parametrize("service", SERVICES), pytest.mark.xdist_group("contract")]

SILENCE_S = 200  # Longer than any stream is waited for.


@cache
def stage_of(service):
    engine = Engine(action_engine().library)
    for lesson in lessons(SHAPES):
        engine.teach(*lesson)
    engine.add_fact("cup", color="white", shape="rectangle", action="star")
    return SERVICES[service].stage_type(engine.library, Options(saliency="contrast", models=MODELS))


@cache
def sent_to(topic):
    """The records of a topic when two hands and two cameras have published, and no run has been ended."""
    if topic == "frames":
        scenes = {"a": waved(SHAPES["star"], fps=15), "b": film(["kick"], fps=15)}
        return [frame_record(name, frame) for name, clip in scenes.items() for frame in clip.messages(end=False)]
    if topic == "trajectories":
        paths = {name: performance(labels, rest_s=0.4) for name, labels in (("a", ["star", "check"]), ("b", ["star"]))}
        messages = ((name, points) for name, path in paths.items() for points in path.messages(8, end=False))
        return [points_record(name, points.model_dump_json().encode()) for name, points in messages]
    writer = next(service.name for service in SERVICES.values() if topic in service.writes)
    # With no origin header, silence is judged for the reader too.
    return [record._replace(headers=()) for record in usual_outputs(writer) if record.topic.name == topic]


def inputs(rig, service):
    """The streams' records, interleaved."""
    sent = sent_to(SERVICES[service].reads)
    by_stream = [[record for record in sent if record.key == key] for key in dict.fromkeys(r.key for r in sent)]
    in_turn = sorted(((n, record) for own in by_stream for n, record in enumerate(own)), key=lambda pair: pair[0])
    return [rig.record(record.value, record.key, record.headers) for _, record in in_turn]


def run(service, cuts=(), between=lambda rig, records: None):
    rig, outgoing = Rig(stage_of(service)), []
    records = inputs(rig, service)
    for first, stop in pairwise([0, *sorted(int(cut * len(records)) for cut in cuts), len(records)]):
        outgoing += rig.processor.process(rig.partition, records[first:stop])
        between(rig, records)
    return outgoing + rig.processor.punctuate(rig.partition, rig.now + SILENCE_S)


@cache
def usual_outputs(service):
    return run(service)


def of_stream(key, outgoing):
    return [(record.topic, record.key, record.value) for record in outgoing if record.key.partition(b":")[0] == key]


CUTS = st.lists(st.floats(0, 1), min_size=3, max_size=12)


def test_it_is_declared_as_it_behaves(service):
    assert stage_of(service).name == service
    assert {record.topic.name for record in usual_outputs(service)} == set(SERVICES[service].writes)


@settings(max_examples=3)
@given(cuts=CUTS)
def test_batching_does_not_matter(service, cuts):
    assert run(service, cuts) == usual_outputs(service)


@settings(max_examples=3)
@given(cuts=CUTS)
def test_a_snapshot_resumes_exactly(service, cuts):
    codec = SnapshotCodec(stage_of(service))

    def take_over(rig, records):
        partition = rig.partition
        partition.streams = {name: codec.load(codec.dump(stream)) for name, stream in partition.streams.items()}
        rig.processor.restore(partition, [records[offset] for offset in rig.processor.offsets_to_replay(partition)])

    assert run(service, cuts, take_over) == usual_outputs(service)


def test_a_snapshot_with_an_unknown_or_missing_field_or_a_later_version_is_refused(service):
    rig, codec = Rig(stage_of(service)), SnapshotCodec(stage_of(service))
    rig.processor.process(rig.partition, inputs(rig, service)[:30])
    snapshot = codec.dump(rig.partition.streams["a"])

    def objects_in(node):
        """Those whose keys are names of fields, and not data."""
        if isinstance(node, dict) and all(name.isidentifier() for name in node):
            yield node
        for child in node.values() if isinstance(node, dict) else node[:1] if isinstance(node, list) else ():
            yield from objects_in(child)

    document = json.loads(snapshot)
    for node in [document["stream"]["state"], *filter(None, objects_in(document["stream"]))]:
        for name in list(node):
            value = node.pop(name)
            with pytest.raises(ValueError, match=name):
                codec.load(json.dumps(document).encode())
            node[name] = value
        node["renamed"] = 0
        with pytest.raises(ValueError, match="renamed"):
            codec.load(json.dumps(document).encode())
        del node["renamed"]
    with pytest.raises(KinestreamError, match=f"{service} has version {codec.version + 1}"):
        codec.load(json.dumps(document | {"version": codec.version + 1}).encode())


@pytest.mark.parametrize("value", [b"", b"not a record", b"[]", b'{"x": "far"}'])
def test_bad_input_is_refused_and_changes_nothing(service, value):
    rig = Rig(stage_of(service))
    records, middle = inputs(rig, service), len(sent_to(SERVICES[service].reads)) // 2
    for record in records[middle:]:
        record.offset += 1
    rig.offset = middle
    outgoing = rig.processor.process(rig.partition, [*records[:middle], rig.record(value, b"a"), *records[middle:]])
    outgoing += rig.processor.punctuate(rig.partition, rig.now + SILENCE_S)
    (letter,) = [json.loads(record.value) for record in outgoing if record.topic is DEAD_LETTERS]
    assert (letter["offset"], "please report" in letter["reason"]) == (middle, False)
    assert [r.value for r in outgoing if r.topic is not DEAD_LETTERS] == [r.value for r in usual_outputs(service)]


class Explosive:
    """Stands in for a record's value, and makes the stage raise as a bug would."""

    end = False

    def __getattr__(self, name):
        raise ZeroDivisionError


def test_a_crash_costs_one_record_and_no_other_stream_anything(service, monkeypatch):
    stage, expected = stage_of(service), usual_outputs(service)
    rig, process, read = Rig(stage), stage.process, stage.read
    records = inputs(rig, service)
    own = [record.offset for record in records if record.key == b"a"]

    def process_with_a_bug(batch):
        for item in batch:
            item.value = Explosive() if item.offset == own[len(own) // 2] else item.value
        return process(batch)

    monkeypatch.setattr(stage, "process", process_with_a_bug)
    # A stage need not look at a record's value at all.
    monkeypatch.setattr(
        stage, "read", lambda item: item.value.anything if type(item.value) is Explosive else read(item)
    )
    outgoing = rig.processor.process(rig.partition, records) + rig.processor.punctuate(
        rig.partition, rig.now + SILENCE_S
    )
    (letter,) = [json.loads(record.value) for record in outgoing if record.topic is DEAD_LETTERS]
    assert (letter["offset"], "ZeroDivisionError" in letter["reason"]) == (own[len(own) // 2], True)
    assert of_stream(b"b", outgoing) == of_stream(b"b", expected)
