"""Stream patterns and labels mean the same to the gateway, to `Client` and to `tail`."""

import asyncio
import re
from uuid import uuid4

import pytest
from websockets import InvalidStatus

from kinestream import KinestreamError
from tests.support.commands import complaint, results, take
from tests.support.subscribers import event_source, hear, made_up, websocket
from tests.support.systems import embedded_system


async def test_patterns_and_labels_choose_the_same_events_everywhere(system):
    site = uuid4().hex[:8]
    pattern, query = f"{site}-?[a]*", f"stream={site}-%3F[a]*&label=star"
    async with event_source(system.http, f"{query}&stream={site}-1[a]") as live:
        events = system.client.subscribe(pattern, label="star")
        await system.client.subscribed()
        for name, stream, label in [
            ("other label", f"{site}-1[a]", "check"),
            ("first", f"{site}-1[a]", "star"),
            ("no character class", f"{site}-1a", "star"),
            ("two characters", f"{site}-12[a]", "star"),
            ("second", f"{site}-2[a]:object", "star"),
        ]:
            await system.bus.send([made_up(f"{site} {name}", stream, label=label)])
        heard = [await live.take(2), [event.model_dump() for event in await take(events, 2)]]
    async with event_source(system.http, f"{query}&from_start=true") as late:
        heard.append(await late.take(2))
    flags = "--url", system.url, "--stream", pattern, "--label", "star", "--from-start", "--count", 2
    heard.append(await asyncio.to_thread(results, "tail", *flags))
    assert [sorted(event["id"] for event in events) for events in heard] == [[f"{site} first", f"{site} second"]] * 4


async def test_members_of_a_group_with_different_filters_each_get_all_of_their_events(system):
    group = uuid4().hex
    hands = {hand: system.client.subscribe(f"{group}-{hand}", group=group) for hand in ("left", "right")}
    await system.client.subscribed()
    await system.bus.send([made_up(f"{group} {hand}", f"{group}-{hand}") for hand in ("right", "left")])
    for hand, events in hands.items():
        assert (await take(events, 1))[0].id == f"{group} {hand}"


async def test_a_pattern_selects_points_but_is_no_stream_to_publish_to(blank):
    async with websocket(blank.socket_url("stream=site-*&topic=trajectories&label=star")) as socket:
        await socket.send('{"x": 1, "y": 1, "seq": 1}')
        assert 'needs a "stream"' in (await hear(socket, "error", "ack")).get("detail", "")
        for stream in ("elsewhere", "site-1"):
            await blank.client.publish(stream, x=1, y=1)
        assert (await hear(socket, "trajectories"))["stream"] == "site-1"


async def test_every_route_refuses_a_query_parameter_that_it_does_not_know(data):
    async with embedded_system(data, token="s3cret") as system:
        assert (await system.http.get("/v1/facts?steam=a")).status_code == 401
        system.http.headers["Authorization"] = "Bearer s3cret"
        routes = (await system.http.get("/openapi.json?cache=1")).json()["paths"]
        for path, method in [(name, verb) for name in routes for verb in routes[name]]:
            async with system.http.stream(method, re.sub(r"{\w+}", "a", path) + "?steam=a") as answer:
                assert answer.status_code == 422, (method, path)
                assert "no query parameter 'steam'" in (await answer.aread()).decode()
        assert "it takes none" in (await system.call("GET", "facts?token=s3cret", 422))["detail"]
        with pytest.raises(InvalidStatus, match="422"):
            await websocket(system.socket_url("token=s3cret&steam=a"))
        async with websocket(system.socket_url("token=s3cret&stream=a")) as socket:
            assert await hear(socket, "cursor")


async def test_filters_that_cannot_work_are_refused(blank):
    async with blank.http.stream("GET", "/v1/events", params={"stream": [f"{n}*" for n in range(17)]}) as answer:
        assert answer.status_code == 422
    with pytest.raises(KinestreamError, match="a label"):
        blank.client.associations(label=" ")
    assert "--label is for" in await asyncio.to_thread(complaint, "tail", "frames", "--label", "star")
