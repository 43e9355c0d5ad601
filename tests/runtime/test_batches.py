"""A sensor that uploads in batches is waited for, and streams take turns on the embedded runtime."""

import asyncio
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Trajectory
from kinestream.connectors.bridge.fields import Fields
from kinestream.connectors.bridge.relay import SILENT, Relay, SourceProgress
from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from kinestream_schemas.topics import DEAD_LETTERS
from tests.support.commands import get, take
from tests.support.drawings import offline, performance, taught
from tests.support.rig import Rig
from tests.support.systems import embedded_system

LETTERS = {"V": [(0, 1), (0.5, 0), (1, 1)], "W": [(0, 1), (0.5, 0), (1, 1), (1.5, 0), (2, 1)]}


@pytest.fixture(scope="module")
def stages():
    library = taught(LETTERS).library
    return Encoder(library, Options()), Classifier(library, Options())


def halves_of_a_w(span_s):
    """Two batches of this span, with the cut in the middle of the W."""
    w = performance(["W"], LETTERS)
    middle = w.t[np.abs(w.x - (w.x.max() + w.x.min()) / 2).argmin()]
    t = np.arange(0, 2 * span_s, 1 / 60)
    path = Trajectory(t=t, x=np.interp(t - span_s + middle, w.t, w.x), y=np.interp(t - span_s + middle, w.t, w.y))
    return path[: len(t) // 2], path[len(t) // 2 :]


def encoded(points):
    return points.model_dump_json().encode()


@pytest.mark.parametrize("points_in_a_record", [10_000, 1], ids=["one record", "a burst of records"])
@pytest.mark.parametrize("span_s", [2, 6, 10, 60])
def test_a_gesture_that_is_cut_between_two_batches_is_one_gesture(stages, span_s, points_in_a_record):
    encoder, classifier = map(Rig, stages)
    spikes = []
    for half in halves_of_a_w(span_s):
        for points in half.messages(points_in_a_record, end=False):
            spikes += encoder.feed(encoded(points))
        encoder.now += 1.1 * span_s
        spikes += encoder.processor.punctuate(encoder.partition, encoder.now)
    spikes += encoder.processor.punctuate(encoder.partition, encoder.now + span_s + 5)
    events = [out for record in spikes for out in classifier.feed(record.value, headers=record.headers)]
    assert ([json.loads(event.value)["label"] for event in events], list(encoder.partition.active)) == (["W"], [])


def test_a_live_sensor_is_not_waited_for_longer_after_it_has_caught_up_or_ended_a_run(stages):
    rig = Rig(stages[0])
    for number, points in enumerate(halves_of_a_w(30)[0].messages(1, end=False)):
        rig.now += 1 / 60 if number > 600 else 0
        rig.feed(encoded(points))
    rig.feed(encoded(next(halves_of_a_w(30)[0].messages())), key=b"ended")
    assert rig.partition.mark_silent(rig.now + 1.1) == ["s", "ended"]


def test_the_bridge_waits_for_the_next_batch_too():
    relay, value = Relay("tags", Fields({}), None, 1), encoded(next(halves_of_a_w(10)[0].messages(end=False)))
    relay.take([SimpleNamespace(partition=0, offset=0, timestamp=100_000, key=b"s", value=value, headers=())], 100)
    sent = {now: [r.value for r in relay.advance([SourceProgress(now)], now)] for now in range(100, 120)}
    assert {now: values for now, values in sent.items() if values} == {116: [SILENT]}


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([None, 0, "each"]), st.booleans())
def test_a_record_gives_the_same_events_in_pieces_as_whole(stages, seed, stroke, end):
    path = performance(["V", "W"], LETTERS, seed)
    fields = next(path.messages(end=end)).model_dump() | {"silent": not end}
    fields["stroke"] = [int(t > 2) for t in path.t] if stroke == "each" else stroke

    def events(run):
        encoder, classifier = map(Rig, stages)
        spikes = run(encoder.processor, encoder.partition, encoder.record(json.dumps(fields).encode()))
        return [out.value for record in spikes for out in classifier.feed(record.value, headers=record.headers)]

    whole = events(lambda processor, partition, record: processor.process(partition, [record]))
    assert events(lambda processor, *rest: [r for step in processor.process_in_pieces(*rest) for r in step]) == whole
    assert whole


def test_a_bad_time_at_its_end_refuses_the_whole_of_a_long_record(stages):
    rig, path = Rig(stages[0]), performance(["V", "W"], LETTERS)
    record = rig.record(encoded(next(path.replace(t=[*path.t[:-1], 1e12]).messages())))
    assert [r.topic for step in rig.processor.process_in_pieces(rig.partition, record) for r in step] == [DEAD_LETTERS]


async def test_other_streams_and_the_status_pages_are_served_during_a_long_record(data, monkeypatch):
    monkeypatch.setattr("kinestream.runtime.embedded.TURN_S", 0)
    monkeypatch.setattr("kinestream.stages.encoder.stage.POINTS_PER_PIECE", 2)
    engine, long = taught(SHAPES, data), performance([*SHAPES] * 20)[:10_000]
    async with embedded_system(data) as system:
        of_long, of_short = system.client.subscribe("long"), system.client.subscribe("short")
        await system.client.subscribed()
        first, second = long.messages(9_900)
        sending = [asyncio.create_task(system.send(b"long", encoded(points))) for points in (first, second)]
        await system.client.publish("short", performance(["star"]), end=True)
        assert [event.label for event in await take(of_short, 1)] == ["star"]
        assert ((await get(f"{system.url}/healthz"))[0], sending[0].done()) == (200, False)
        await asyncio.gather(*sending)
        expected = engine.recognize(long.replace(stream="long"))
        assert offline(await take(of_long, len(expected))) == expected
