"""One suite for both runtimes."""

import asyncio
import json
import time
from contextlib import aclosing

import pytest

from kinestream import Engine, KinestreamError, LabelSettings, StreamSettings
from kinestream.library.library import Change
from kinestream.paths.samples import SHAPES
from kinestream.stages.encoder.stage import POINTS_PER_PIECE
from kinestream_schemas import DeadLetter, Movements, Spikes
from kinestream_schemas.topics import DEAD_LETTERS, MOVEMENTS, RECOGNITIONS, SPIKES
from tests.support.commands import get, metric, receive, take, until
from tests.support.drawings import GRID_LABELS, GRID_WALK, lessons, offline, performance, rng, stroke
from tests.support.footage import ACTIONS, MODELS, action_engine, film, labels, lend_model, named
from tests.support.props import waved
from tests.support.subscribers import made_up

HOOK = {"hook": [(1, 1), (1, 0), (0, 0), (0, 0.5)]}


@pytest.mark.parametrize("size", [1, 32, 5000])
async def test_live_events_equal_offline_ones_however_the_points_are_cut(system, size):
    stream, path = f"cut-{size}", performance(list(SHAPES))
    events = system.client.subscribe(stream=stream)
    await system.client.subscribed()
    await system.send(stream.encode(), *(points.model_dump_json().encode() for points in path.messages(size)))
    live = await take(events, 5)
    assert offline(live) == await system.expected(stream, path)
    assert all(abs(event.received - time.time()) < 600 for event in live)


async def test_interleaved_streams_do_not_mix(system):
    paths = {f"hand-{label}": performance([label]) for label in SHAPES}
    events = system.client.subscribe(kind="gesture")
    for at in range(0, 200, 8):
        await asyncio.gather(*(system.client.publish(name, path[at : at + 8]) for name, path in paths.items()))
    assert {event.stream: event.label for event in await take(events, 5)} == {f"hand-{name}": name for name in SHAPES}


async def test_a_stream_that_falls_silent_gets_its_last_event_and_carries_on(system):
    star, events = stroke(SHAPES["star"], rng(1)), system.client.subscribe(stream="silent")
    await system.client.publish("silent", star)
    assert offline(await take(events, 1)) == await system.expected("silent", star)
    later = performance(["check"])
    await system.client.publish("silent", later.replace(t=later.t + 9), end=True)
    assert [event.label for event in await take(events, 1)] == ["check"]


async def test_end_decides_at_once(system):
    star = stroke(SHAPES["star"], rng(1))
    star = star[:: len(star) // POINTS_PER_PIECE + 1]  # Embedded, a longer message is answered piece by piece.
    async with aclosing(await system.bus.listen(SPIKES)) as listener:
        await system.client.publish("ended", star, end=True)
        (record,) = await receive(listener, 1, b"ended")
    spikes = Spikes.model_validate_json(record.value)
    assert (spikes.settled, spikes.candidates[-1].end) == (True, star.t[-1])
    assert dict(record.headers)["kinestream_origin"].startswith(b"encoder/")


async def test_movements_come_one_record_for_each(system):
    async with aclosing(await system.bus.listen(MOVEMENTS)) as listener:
        for x, y in zip(GRID_WALK.x, GRID_WALK.y, strict=True):
            await system.client.publish("walker", x=x, y=y)
        movements = [Movements.model_validate_json(r.value) for r in await receive(listener, 17, b"walker")]
    assert [movement.labels for movement in movements] == [[label] for label in GRID_LABELS]
    assert [movement.start for movement in movements] == [(4, 4)] + [None] * 16
    assert abs(movements[0].t[0] - time.time()) < 600  # the record's time


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        (b"bad", b"\xff not json", "not JSON"),
        (None, b'{"t": 0, "x": 1, "y": 1}', "no key"),
        (b"a/b", b'{"t": 0, "x": 1, "y": 1}', "'/'"),
        (b"bad", b'{"t": 1.7e12, "x": 1, "y": 1}', "--time-unit"),
    ],
)
async def test_a_bad_record_is_a_dead_letter_and_the_next_one_flows(system, key, value, reason):
    events = system.client.subscribe(stream="bad")
    async with aclosing(await system.bus.listen(DEAD_LETTERS)) as listener:
        await system.send(key, value)
        await system.client.publish("bad", performance(["star"]), end=True)
        letters = [DeadLetter.model_validate_json(record.value) for record in await receive(listener, 2)]
    assert {letter.service for letter in letters} == {"labeler", "encoder"}
    assert all(reason in letter.reason and letter.topic.endswith(".trajectories") for letter in letters)
    assert letters[0].payload == value.decode(errors="replace")
    assert [event.label for event in await take(events, 1)] == ["star"]


async def test_live_actions_equal_offline_ones_past_a_bad_frame(system):
    for prefix in ("kinestream", "suite"):  # Those of the embedded system and of the one on Kafka.
        lend_model(system.data, prefix)
    library = await system.bus.library()
    await system.bus.apply(library.plan_add(action_engine().library.clips.values()))
    await system.caught_up()
    clip, events = film(ACTIONS), system.client.subscribe(stream="door", kind="action")
    async with aclosing(await system.bus.listen(DEAD_LETTERS)) as listener:
        await system.client.publish("door", clip[:50])
        await system.client.publish_frame("door", b"no picture")
        (record,) = await receive(listener, 1, b"door")
    assert "not a JPEG or PNG" in DeadLetter.model_validate_json(record.value).reason
    await system.client.publish("door", clip[50:], end=True)
    assert labels(await take(events, 3)) == ACTIONS

    events = system.client.subscribe(stream="hall", kind="action")
    await system.client.publish("hall", clip, end=True)
    assert offline(await take(events, 3)) == Engine(await system.bus.library(), cache=MODELS).recognize(
        named(clip, "hall"), "action"
    )
    with pytest.raises(KinestreamError, match="up to 1,000,000 bytes"):
        await system.client.publish_frame("hall", bytes(2_000_000))
    await system.bus.apply(Change(remove=tuple(action_engine().library.entries)))


async def test_an_object_recalls_forward_and_its_gesture_backward_as_they_do_offline(system):
    client, clip = system.client, waved(SHAPES["star"], stream="desk")
    await client.add_fact("cup", color="white", shape="rectangle", action="star")
    await system.caught_up()
    streams = [(client.subscribe(stream), client.associations(stream)) for stream in ("desk", "desk:object")]
    await client.publish("desk", clip, end=True)
    (seen, forward), (made, backward) = [[(await take(source, 1))[0] for source in pair] for pair in streams]
    engine = Engine(await client.library())
    assert offline([seen, made]) == engine.recognize(clip)
    assert offline([forward, backward]) == [engine.associate(event) for event in offline([seen, made])]
    assert (forward.recalled, forward.received) == (backward.recalled, seen.received)
    assert (seen.label, made.label, forward.recalled[0].object) == ("white rectangle", "star", "cup")

    await client.forget_facts("cup")
    await client.add_fact("wand", action="star")
    await system.caught_up()
    await client.publish("desk", clip, end=True)
    assert [found.object for found in (await take(streams[1][1], 1))[0].recalled] == ["wand"]
    await client.forget_facts("wand")


async def test_teaching_and_forgetting_reach_the_running_services(system):
    path, events = performance(["hook", "star"], SHAPES | HOOK), system.client.subscribe(stream="pupil")
    for labelled in lessons(HOOK):
        await system.client.teach(*labelled)
    await system.caught_up()
    await system.client.publish("pupil", path, end=True)
    assert [event.label for event in await take(events, 2)] == ["hook", "star"]

    await system.client.forget("hook")
    await system.caught_up()
    await system.client.publish("pupil", path, end=True)
    assert [event.label for event in await take(events, 1)] == ["star"]


async def test_a_label_s_settings_reach_the_running_services(system):
    path, events = performance(["check"]), system.client.subscribe(stream="lefty")
    await system.client.set_label("check", LabelSettings(any_mirror=True))
    await system.caught_up()
    await system.client.publish("lefty", path.replace(x=-path.x), end=True)
    assert [event.label for event in await take(events, 1)] == ["check"]
    await system.bus.apply((await system.client.library()).plan_remove("label/check"))


async def test_stream_settings_reach_the_running_services(system):
    path, events = performance(["check"]), system.client.subscribe(stream="screen-1")
    await system.client.set_stream("screen-*", StreamSettings(y_down=True, time_unit="ms"))
    await system.caught_up()
    await system.client.publish("screen-1", path.replace(t=1.7e12 + 1000 * path.t, y=-path.y), end=True)
    (event,) = await take(events, 1)
    assert (event.label, round(event.end - 1.7e9)) == ("check", 2)


async def test_recognitions_are_cloud_events(system):
    async with aclosing(await system.bus.listen(RECOGNITIONS)) as listener:
        await system.client.publish("a b", performance(["star"]), end=True)
        (record,) = await receive(listener, 1, b"a b")
    headers = {name: value.decode() for name, value in record.headers}
    assert headers["ce_id"] == json.loads(record.value)["id"]
    assert (headers["ce_specversion"], headers["ce_source"]) == ("1.0", "/kinestream/streams/a%20b")


async def test_a_subscription_starts_now_and_drops_repeats_strangers_and_stale_events(system):
    await system.bus.send([made_up("before")])
    events = system.client.subscribe(stream="robot", max_age_s=300)
    await system.client.subscribed()
    await system.bus.send([made_up("a"), made_up("a"), made_up("b", "robot ii"), made_up("c", age_s=600), made_up("d")])
    assert [event.id for event in await take(events, 2)] == ["a", "d"]


async def test_a_group_resumes_where_it_left_off(system):
    async with aclosing(system.client.subscribe(group="arm", stream="robot")) as events:
        await system.client.subscribed()
        await system.bus.send([made_up("first"), made_up("second")])
        assert [event.id for event in await take(events, 1)] == ["first"]
    await system.bus.send([made_up("third")])
    events = system.client.subscribe(group="arm", stream="robot")
    assert [event.id for event in await take(events, 2)] == ["second", "third"]


async def test_a_restarted_subscriber_knows_a_repeat(kafka):
    async with aclosing(kafka.client.subscribe(group="leg", stream="robot")) as events:
        await kafka.client.subscribed()
        await kafka.bus.send([made_up("kick")])
        await take(events, 1)
    await kafka.bus.send([made_up("kick"), made_up("stop")])
    assert [event.id for event in await take(kafka.client.subscribe(group="leg", stream="robot"), 1)] == ["stop"]


async def test_publishing_nonsense_is_refused_before_it_is_sent(system):
    with pytest.raises(KinestreamError, match="'/'"):
        await system.client.publish("a/b", x=1, y=1)
    with pytest.raises(KinestreamError, match='"y" has 0'):
        await system.client.publish("a", x=1)


async def test_health_and_metrics(system):
    async def count(name):
        return await metric(system.url, f"kinestream_{name}", "labeler")

    names = ("records_in_total", "records_out_total", "errors_total", "open_streams")
    async with aclosing(await system.bus.listen(MOVEMENTS)) as listener:  # nothing earlier is still on its way
        await asyncio.gather(*(system.client.publish(f"flush-{number}", x=0, y=0) for number in range(20)))
        await receive(listener, 20)
    before = [await count(name) for name in names]
    await system.send(b"measured", b'{"t": 0, "x": 0, "y": 0}', b"{", b'{"t": 1, "x": 1, "y": 0}')

    async def counted():
        return [await count(name) - old for name, old in zip(names, before, strict=True)] == [3, 2, 1, 1]

    await until(counted)
    assert await count("lag_records") == 0
    assert await count("batch_seconds_count") > 0
    assert await count("delay_seconds_count") > 0
    assert (await get(f"{system.url}/healthz"))[0] == 200
