"""The bridge's logic, with no Kafka."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import KinestreamError, Recognition
from kinestream.connectors.bridge.fields import Fields
from kinestream.connectors.bridge.relay import Relay, SourceProgress
from kinestream.connectors.bridge.transactions import OpenTransactions
from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.paths.samples import SHAPES
from kinestream.records import PlainRecord
from kinestream.runtime.dead_letters import DeadLetterWriter
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.drawings import offline, performance, rng, stroke
from tests.support.rig import Rig

PREFIX = b"\0\0\0\0\7"  # Schema Registry's, for schema 7
NESTED = {"stream": "tag", "t": "ts", "x": "pos.x", "y": "pos.y"}


def relay(partitions=3):
    return Relay("tags", Fields({}), DeadLetterWriter("bridge", "tags", ServiceMetrics()), partitions)


@pytest.mark.parametrize(
    ("names", "document", "stream", "message"),
    [
        (NESTED, {"tag": 7, "ts": 1, "pos": {"x": 2, "y": 3}, "rssi": -60}, "7", {"t": [1], "x": [2], "y": [3]}),
        (NESTED, {"tag": "a", "ts": "1.5", "pos.x": "2", "pos.y": "3"}, "a", {"t": [1.5], "x": [2], "y": [3]}),
        (NESTED, {"tag": "a", "ts": 1, "pos": None}, "a", {"t": [1], "x": [None], "y": [None]}),
        (
            NESTED,
            {"tag": "a", "ts": [1, 2], "pos": [{"x": 1, "y": 2}] * 2},
            "a",
            {"t": [1, 2], "x": [1, 1], "y": [2, 2]},
        ),
        ({"x": "p.0", "y": "p.1", "z": "p.2"}, {"p": [1, 2]}, "key", {"t": [9], "x": [1], "y": [2], "time_unit": "s"}),
        (
            {},
            {"time": "1970-01-01T00:01:00Z", "x": 1, "y": 2},
            "key",
            {"t": [60], "x": [1], "y": [2], "time_unit": "s"},
        ),
        (NESTED, {"tag": "a", "end": True}, "a", {"end": True}),
    ],
)
def test_fields_as_people_send_them(names, document, stream, message):
    found, points = Fields(names).read(b"key", json.dumps(document).encode(), received=9)
    assert (found, points.model_dump(exclude_unset=True)) == (stream, message)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (PREFIX + b"\x02a\x02", r"schema 7.*Avro or Protobuf"),
        (PREFIX + b"\x00\x0a\x01a", r"schema 7.*Avro or Protobuf"),
        (PREFIX + b"2", "Avro or Protobuf"),
        (PREFIX + b'{"tag": ', "not JSON: EOF"),
        (b"\x0a\x01a\x10\x01", "perhaps Avro or Protobuf"),
        (b"Obj\x01\x04", "not JSON but Avro"),
        (b"", "not JSON"),
        (b'{"tag": "a", "pos": {"x": 1, "y": 1}}', "no field 'ts'"),
        (b'{"tag": "a", "ts": 1, "pos": {"X": 1, "y": 1}}', "no field 'pos.x'"),
        (b'{"ts": 1, "pos": {"x": 1, "y": 1}}', "'tag' is no text"),
        (b'{"tag": "a/b", "ts": 1, "pos": {"x": 1, "y": 1}}', "'/'"),
        (b'{"tag": "a", "ts": 1, "pos": {"x": "1,5", "y": 1}}', "'1,5' is not a number"),
    ],
)
def test_a_fault_is_named(value, reason):
    with pytest.raises(KinestreamError, match=reason):
        Fields(NESTED).read(None, value, 0)


@pytest.mark.parametrize("key", [b"12", PREFIX + b'"12"', PREFIX + b"12", PREFIX + b'{"id": 12}'])
def test_json_behind_schema_registrys_prefix_is_read(key):
    stream, points = Fields({}).read(key, PREFIX + b'{"t": 1, "x": 2, "y": 3}', 0)
    assert (stream, points.x) == ("12", [2])


@pytest.mark.parametrize(("key", "reason"), [(b"\x04ab", "Avro or Protobuf"), (b'{"a": 1, "b": 2}', "not one text")])
def test_a_key_that_gives_no_stream_id_is_named_unless_it_is_not_needed(key, reason):
    value = b'{"tag": "a", "x": 2, "y": 3}'
    with pytest.raises(KinestreamError, match=f"{reason}.*--fields stream="):
        Fields({}).read(PREFIX + key, value, 0)
    assert Fields({"stream": "tag"}).read(PREFIX + key, value, 0)[0] == "a"


def test_a_tombstone_is_passed_over():
    assert relay(1).take([PlainRecord(0, 0, b"key", None, ())], 0) == []


@pytest.mark.parametrize(("commit_every", "silent_at"), [(1, 103), (10, 110)])
def test_silence_is_judged_only_up_to_the_oldest_open_transaction(commit_every, silent_at):
    bridge, transactions, silent = relay(1), OpenTransactions(), []
    bridge.take([PlainRecord(0, 100_000, b"tag", b'{"x": 1, "y": 1}', ())], now=100)
    for now in range(100, 120):  # a record is written each second, and a transaction is always open
        stable_offset = now - now % commit_every
        hidden_since = transactions.hidden_since(stable_offset, stable_offset, now + 1, now)
        silent += [now for _ in bridge.advance([SourceProgress(now, None, hidden_since)], now)]
    assert silent == [silent_at]


def test_a_backlog_elsewhere_does_not_silence_a_stream_behind_an_open_transaction():
    bridge, backlog = relay(2), SourceProgress(100, behind_ms=900_000)
    bridge.take([PlainRecord(0, 0, b"tag", b'{"x": 1, "y": 1}', ())], now=90)
    assert bridge.advance([SourceProgress(100, hidden_since=90), backlog], 100) == []
    assert len(bridge.advance([SourceProgress(100), backlog], 100)) == 1


@settings(max_examples=150)
@given(
    st.binary()
    | st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["stream", *"txyz", "stroke", "end"]), inner)
        ),
    ).map(lambda value: json.dumps(value).encode())
)
def test_any_record_becomes_one_message_or_one_dead_letter(value):
    assert len(relay(1).take([PlainRecord(0, 0, b"key", value, ())], 0)) == 1


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 40), max_size=3), st.booleans())
def test_streams_spread_over_partitions_give_the_offline_events_through_any_crashes(engine, seed, lives, keyed):
    # The second stream stops in full swing, so its event needs the bridge's word that it fell silent.
    paths = {"a": performance(["check", "circle"]), "b": stroke(SHAPES["star"], rng(1))}
    random, partitions = rng(seed), [[], [], []]
    for t, stream, x, y in sorted(
        (t, s, x, y) for s, p in paths.items() for t, x, y in zip(p.t, p.x, p.y, strict=True)
    ):
        own = partitions[number := ord(stream) % 3 if keyed else random.integers(3)]
        value = json.dumps({"stream": stream, "t": t, "x": x, "y": y}).encode()
        own.append(PlainRecord(len(own), int(10 * t), stream.encode() if keyed else None, value, (), int(number)))

    outgoing, commits, now = [], dict.fromkeys(range(3), 0), 0.0
    for turns in [*lives, 200]:
        bridge, positions = relay(), dict(commits)
        for turn in range(turns):
            now, number = now + 0.1, int(random.integers(3))
            fetched = partitions[number][positions[number] :][: random.integers(1, 30)]
            positions[number] += len(fetched)
            outgoing += bridge.take(fetched, now)
            read = [(own, positions[n]) for n, own in enumerate(partitions)]
            progress = [
                SourceProgress(now, None if at == len(own) else own[at - 1].timestamp if at else 0) for own, at in read
            ]
            outgoing += bridge.advance(progress, now)
            commits = commits if turn % 5 else bridge.resume_from(positions)
    assert commits == {number: len(own) for number, own in enumerate(partitions)}

    for rig in (Rig(Encoder(engine.library, Options())), Rig(Classifier(engine.library, Options()))):
        outgoing = [out for record in outgoing for out in rig.feed(record.value, record.key, record.headers)]
    assert not any(record.topic is DEAD_LETTERS for record in outgoing)
    events = sorted(offline(Recognition.model_validate_json(r.value) for r in outgoing), key=lambda e: e.stream)
    assert events == [
        event for stream, path in paths.items() for event in engine.recognize(path.replace(stream=stream))
    ]


def test_a_backlog_of_streams_that_came_and_went_is_not_held():
    bridge = relay(1)
    for number in range(500):
        bridge.take([PlainRecord(number, 1000 * number, b"%d" % number, b'{"x": 0, "y": 0}', ())], 0)
        bridge.advance([SourceProgress(0, 1000 * number)], 0)
    assert (bridge.open_streams, bridge.resume_from({0: 500})) == (6, {0: 494})


@pytest.mark.parametrize(("broker_returned_at", "silent_by"), [(0.0, 102), (100.0, 110)])
def test_a_bridge_that_waited_for_its_broker_waits_for_the_producers_too(broker_returned_at, silent_by):
    bridge = relay(partitions=1)
    bridge.start_grace_period(broker_returned_at)
    bridge.take([PlainRecord(0, 100_000, b"tag", b'{"t": 0, "x": 1, "y": 1}', ())], now=100.5)
    assert [now for now in range(101, 115) if bridge.advance([SourceProgress(now)], now)] == [silent_by]
