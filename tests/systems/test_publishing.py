"""Points and frames in, and events out, on both runtimes."""

import asyncio
import json
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kinestream import Engine, KinestreamError, Recognition, StreamSettings
from kinestream.gateway.access import Access
from kinestream.gateway.ingest import Ingest
from kinestream.gateway.server import serve_gateway
from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.vision.pictures import encode_jpeg
from kinestream_schemas.topics import TRAJECTORIES
from tests.support.commands import results
from tests.support.drawings import offline, performance, rng, write_csv, write_lessons
from tests.support.props import CUP, clip_of, shown
from tests.support.subscribers import event_source, hear, websocket
from tests.support.systems import http_client


def as_offline(events):
    return offline(Recognition(**event) for event in events)


async def test_points_over_http_give_the_offline_events(system):
    path = performance(list(SHAPES))
    lone, columns, rest = path[:30].messages(1, end=False), path[30:300].messages(32, end=False), path[300:].messages(9)
    bodies = [*(m.model_dump_json() for m in (*lone, *columns)), json.dumps([m.model_dump() for m in rest])]
    async with event_source(system.http, "stream=über%20hand") as events:
        for body in bodies:
            await system.call("POST", "streams/über hand/points", 202, content=body)
        assert as_offline(await events.take(5)) == await system.expected("über hand", path)


async def test_one_socket_takes_points_acknowledges_them_and_gives_their_events(system):
    path = performance(["star", "check"])
    async with websocket(system.socket_url("stream=glove")) as socket:
        await socket.send('{"x": 1, "seq": "oops"}')
        for number, points in enumerate(path.messages(1)):
            await socket.send(json.dumps(points.model_dump() | {"seq": number}))
        heard = [await hear(socket, "ack", "error", "recognitions") for _ in range(len(path) + 3)]
    assert (heard[0]["seq"], '"y" has 0' in heard[0]["detail"]) == ("oops", True)
    assert [message["seq"] for message in heard if message["type"] == "ack"] == list(range(len(path)))
    assert as_offline(m for m in heard if m["type"] == "recognitions") == await system.expected("glove", path)


async def test_what_a_device_sent_just_before_it_hung_up_is_kept(system):
    async with event_source(system.http, "topic=trajectories&stream=hasty") as echoes:
        async with websocket(system.socket_url("topic=trajectories&stream=hasty"), max_queue=None) as socket:
            for t in range(200):
                await socket.send(json.dumps({"t": t, "x": t, "y": 0}))
        assert [message["t"] for message in await echoes.take(200)] == [[t] for t in range(200)]


@pytest.mark.parametrize("way", ["http", "socket"])
async def test_frames_give_the_offline_object_with_its_hull(system, way):
    clip = clip_of((shown(CUP), 0.5), stream=f"shelf-{way}")
    async with websocket(system.socket_url(f"stream={clip.stream}&kind=object")) as socket:
        for frame in clip.messages():
            fields = {"t": frame.t, "end": frame.end}
            if way == "http":
                await system.call("POST", f"streams/{clip.stream}/frames", 202, params=fields, content=frame.image)
            else:
                await socket.send(json.dumps(fields).encode() + b"\n" + frame.image)
        event = await hear(socket, "recognitions", "error")
    assert as_offline([event]) == Engine(await system.bus.library()).recognize(clip, "object")
    box = event["box"]
    assert np.ptp(event["hull"], axis=0) == pytest.approx([box["width"], box["height"]], abs=0.02)


async def test_a_photograph_too_large_for_a_record_is_downsized(blank):
    Image.fromarray(rng().integers(0, 255, (900, 1200, 3), np.uint8)).save(file := BytesIO(), "PNG", compress_level=0)
    await blank.call("POST", "streams/phone/frames", 202, content=file.getvalue(), headers={"t": "4.5"})
    reel = await blank.client.recent("phone", 1)
    assert [(t, picture.shape) for t, picture in reel.timed_frames()] == [(4.5, (240, 320, 3))]


async def test_what_the_services_would_refuse_is_refused_with_its_cause_and_none_of_it_is_written(blank):
    picture = encode_jpeg(shown(CUP))
    for route, body, reason in [
        ("a/points", "x=1&y=2", "not JSON"),
        ("a/points", "", "not JSON"),
        ("a/points", '{"x": [1, 2], "y": [1]}', '"y" has 1'),
        ("a/points", '[{"x": 1, "y": 1}, {"x": "one", "y": 1}]', "1.x"),
        ("a/points", '{"t": 1.7e12, "x": 1, "y": 1}', "--time-unit"),
        ("a%2Fb/points", '{"x": 1, "y": 1}', "'/'"),
        (f"{'a' * 300}/points", '{"x": 1, "y": 1}', "200 characters"),
        ("a/frames", b"GIF89a", "not a JPEG or PNG"),
        ("a/frames", picture[:2000], "damaged"),
        ("a/frames?t=soon", picture, "t: "),
        ("a/frames?t=1.7e12", picture, "--time-unit"),
    ]:
        assert reason in (await blank.call("POST", f"streams/{route}", 422, content=body))["detail"]
    assert await blank.call("GET", "streams") == []

    await blank.client.set_stream("a", StreamSettings(time_unit="ms"))
    await blank.call("POST", "streams/a/points", 202, json={"t": 1.7e12, "x": 1, "y": 1})


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["t", "x", "y", "z", "end"]), inner),
)


@given(st.binary(max_size=30) | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_body_is_refused_or_becomes_records_that_the_services_read(body):
    async def library():
        return Library()

    try:
        records = asyncio.run(Ingest(library).points("s", body))
    except KinestreamError:
        return
    assert all(len((points := TRAJECTORIES.read(record.value)).x) == len(points.y) for record in records)


async def test_there_is_no_2xx_while_the_services_are_not_there(data):
    async with serve_gateway(bus := Embedded(data), bus, Access(), 0, Options()) as url, http_client(url) as http:
        assert (await http.post("/v1/streams/a/points", json={"x": 1, "y": 1})).status_code == 503
        assert (await http.get("/readyz")).status_code == 503


async def test_the_commands_work_through_a_url(system, tmp_path):
    def command(*arguments):
        return asyncio.to_thread(results, *arguments, "--url", system.url)

    (taught,) = await command("teach", write_lessons(tmp_path / "l.csv", {"ell": [(0, 1), (0, 0), (1, 0)]}))
    assert (taught["added"], taught["library"]) == (3, (await system.bus.library()).version)
    await system.caught_up()
    hand = write_csv(tmp_path / "far hand.csv", [((), performance(["star", "check"]))], "t,x,y")
    await command("publish", hand, "--fast")
    tailed = await command("tail", "--from-start", "--stream", "far hand", "--count", 2)
    assert as_offline(tailed) == as_offline(await command("recognize", hand))
    assert (await command("library", "forget", "ell"))[0]["removed"] == 3

    Image.fromarray(shown(CUP)).save(tmp_path / "far.jpg")
    await command("publish", tmp_path / "far.jpg")
    assert (await command("tail", "frames", "--from-start", "--stream", "far", "--count", 1))[0]["bytes"] > 1000
