import asyncio
import json
import socket
from contextlib import AsyncExitStack, aclosing, suppress
from hashlib import sha256
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from hypothesis import given
from hypothesis import strategies as st
from websockets import ConnectionClosed

from kinestream import Client, KinestreamError
from kinestream.cli.watch import print_records
from kinestream.gateway import limits
from kinestream.gateway.access import Access
from kinestream.gateway.cursors import read_cursor, write_cursor
from kinestream.gateway.server import serve_gateway
from kinestream.records import ProducerRecord
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.group_monitor import ConsumerGroupMonitor
from kinestream.transport.remote import GatewayBus
from kinestream_schemas import Recognition
from kinestream_schemas.topics import ASSOCIATIONS, RECOGNITIONS, TOPICS, TRAJECTORIES, Topic
from tests.support.clusters import made_again, produce_events
from tests.support.commands import PATIENCE_S, metric, receive, take, until
from tests.support.drawings import performance
from tests.support.subscribers import event_source, hear, made_up, websocket
from tests.support.systems import embedded_system, http_client


def ids(events):
    return [event["id"] for event in events]


async def test_a_subscription_starts_now_is_filtered_and_drops_repeats_and_nonsense(system):
    await system.bus.send([made_up("sse-before", "arm")])
    async with event_source(system.http, "from_start=true&stream=arm") as everything:
        await everything.take(1)  # the gateway has read it
    async with event_source(system.http, "stream=arm&stream=leg&kind=gesture&kind=action") as events:
        nonsense = ProducerRecord(RECOGNITIONS, b"arm", b"data: {}\n\n")
        wanted = [made_up("sse-a", "arm"), made_up("sse-b", "arm", kind="action")]
        unwanted = [made_up("sse-c", "ear"), made_up("sse-d", "arm", kind="object"), made_up("sse-before", "arm")]
        await system.bus.send([wanted[0], nonsense, *unwanted, wanted[0], wanted[1]])
        assert ids(await events.take(2)) == ["sse-a", "sse-b"]


async def test_a_reconnect_resumes_with_nothing_missed_and_nothing_twice(system):
    streams, run = [f"resumed-{number}" for number in range(6)], uuid4().hex
    query = "&".join(f"stream={stream}" for stream in streams)
    events = [made_up(f"{run}-{number}", streams[number % 6]) for number in range(60)]
    async with event_source(system.http, query) as first:
        pass  # it is gone before its first event
    await system.bus.send(events[:20])
    async with event_source(system.http, query, first.last_id) as second:
        heard = await second.take(7)
    await system.bus.send(events[:40])  # as after a service's crash
    async with websocket(system.socket_url(f"{query}&after={second.last_id}")) as third:
        await system.bus.send(events[40:])
        heard += [await hear(third, "recognitions") for _ in range(53)]
    assert sorted(ids(heard)) == sorted(f"{run}-{number}" for number in range(60))
    for stream in streams:
        numbers = [int(event["id"].split("-")[1]) for event in heard if event["stream"] == stream]
        assert numbers == sorted(numbers)


async def test_another_replica_takes_a_subscriber_over_and_knows_the_services_by_their_groups(kafka, broker):
    async with event_source(kafka.http, "stream=moved") as first:
        await kafka.bus.send([made_up("moved-1", "moved"), made_up("moved-2", "moved")])
        await first.take(1)
    for prefix, ready in (("suite", True), ("nobody", False)):
        async with (
            serve_gateway(
                kafka.bus, ConsumerGroupMonitor(Cluster(broker, prefix)), Access(), 0, Options(), False
            ) as url,
            http_client(url) as http,
            event_source(http, "stream=moved", first.last_id) as second,
        ):
            assert ids(await second.take(1)) == ["moved-2"]
            services = (await http.get("/v1/services")).json()
            assert (services.pop("gateway")["ready"], {s["ready"] for s in services.values()}) == (True, {ready})


async def test_a_subscriber_is_told_when_it_cannot_have_all_that_it_missed(data):
    async with embedded_system(data) as before, event_source(before.http) as first:
        await before.bus.send([made_up("old")])
        await first.take(1)
    async with embedded_system(data) as after:
        await after.bus.send([made_up("new")])
        async with event_source(after.http, last_id=first.last_id) as second:
            gap, event = await second.take(2)
        assert (gap["event"], gap["topic"], event["id"]) == ("gap", "recognitions", "new")
        assert "cursor" in (await after.call("GET", "events?after=yesterday", 422))["detail"]
        assert "kind" in (await after.call("GET", "events?kind=gestures", 422))["detail"]


@pytest.mark.parametrize("partitions", [8])
async def test_a_subscriber_of_a_topic_that_is_made_again_is_not_left_in_silence(cluster, bus):
    async with (
        serve_gateway(bus, ConsumerGroupMonitor(cluster), Access(), 0, Options()) as url,
        aclosing(GatewayBus(url)) as remote,
        aclosing(await remote.listen(RECOGNITIONS)) as listener,
    ):
        await bus.send([made_up(f"old-{number}") for number in range(5)])
        await receive(listener, 5)
        await made_again(cluster, bus, RECOGNITIONS)
        async with aclosing(KafkaBus(cluster)) as writer:
            await writer.send([made_up("new")])
        assert json.loads((await receive(listener, 1))[0].value)["id"] == "new"


async def test_other_topics_come_under_their_names(system):
    await system.client.add_fact("wand", action="star")
    await system.caught_up()
    names = "associations", "movements", "spikes"
    for _ in range(2):  # the gateway stops reading two of them in between
        async with event_source(system.http, "stream=named&" + "&".join(f"topic={name}" for name in names)) as events:
            await system.client.publish("named", performance(["star"]), end=True)
            heard = {}
            while len(heard) < 3:
                (event,) = await events.take(1)
                heard[event["event"]] = TOPICS[event["event"]].read(json.dumps(event).encode())
        assert (heard["associations"].recalled[0].object, heard["movements"].labels[0]) == ("wand", "S")
    await system.client.forget_facts("wand")


@pytest.mark.parametrize("way", ["events", "ws"])
async def test_a_subscriber_that_stops_reading_is_cut_off_alone_and_can_resume(blank, monkeypatch, way):
    monkeypatch.setattr(limits, "MAX_BACKLOG_BYTES", 1_000_000)
    slow = socket.socket()
    slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    slow.connect(("127.0.0.1", urlsplit(blank.url).port))

    async def flood():
        async def cut_off():
            await blank.bus.send([made_up(str(len(sent)), nearest_example="x" * 200_000)])
            sent.extend(ids(await quick.take(1)))
            return await metric(blank.url, "kinestream_cut_off_total", "gateway")

        sent = []
        async with event_source(blank.http) as quick:
            await until(cut_off)
        return sent

    if way == "events":
        with slow:
            slow.sendall(b"GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
            await until(lambda: metric(blank.url, "kinestream_subscribers", "gateway"))
            assert len(await flood()) > 5
        return
    async with websocket(blank.socket_url(), sock=slow, max_queue=1) as reader:
        sent, heard = await flood(), []
        with suppress(ConnectionClosed):
            while True:
                heard.append(await hear(reader, "recognitions"))
    assert 0 < len(heard) < len(sent)
    async with event_source(blank.http, last_id=heard[-1]["cursor"]) as resumed:
        assert ids(heard + await resumed.take(len(sent) - len(heard))) == sent


async def test_tail_s_listener_outlives_the_gateway(blank):
    async with serve_gateway(blank.bus, blank.bus, Access(), 0, Options()) as url:
        listener = await (remote := GatewayBus(url)).listen(RECOGNITIONS)
    await blank.bus.send([made_up("meanwhile")])
    async with aclosing(remote), aclosing(listener):
        with pytest.raises(KinestreamError, match="cannot reach"):
            await remote.library()
        waiting = asyncio.create_task(receive(listener, 1))
        async with serve_gateway(blank.bus, blank.bus, Access(), urlsplit(url).port, Options()):
            assert [json.loads(record.value)["id"] for record in await waiting] == ["meanwhile"]


async def test_tail_and_client_get_a_new_event_with_an_old_id_after_an_embedded_restart(data, capsys):
    before, after = Embedded(data), Embedded(data)
    async with AsyncExitStack() as stack:
        async with serve_gateway(before, before, Access(), 0, Options()) as url, before.serving():
            client = await stack.enter_async_context(Client(remote := GatewayBus(url)))
            listener = await stack.enter_async_context(aclosing(await remote.listen(RECOGNITIONS)))
            events = client.subscribe()
            await client.subscribed()
            await before.send([made_up("same", label="old")])
            heard = await take(events, 1)
            printing = asyncio.create_task(print_records(listener, RECOGNITIONS, count=2))
        async with serve_gateway(after, after, Access(), urlsplit(url).port, Options()), after.serving():
            await after.send([made_up("same", label="new"), made_up("last")])
            heard += await take(events, 1)
            await asyncio.wait_for(printing, PATIENCE_S)
    printed = [json.loads(line)["label"] for line in capsys.readouterr().out.splitlines()]
    assert printed == [event.label for event in heard] == ["old", "new"]


async def test_a_cursor_from_release_0_4_resumes_in_place(cluster, bus):
    produce_events(cluster, 0, made_up("had"), made_up("missed"))
    cursor = f"{sha256(cluster.prefix.encode()).hexdigest()[:8]}_r1.0"
    async with (
        serve_gateway(bus, ConsumerGroupMonitor(cluster), Access(), 0, Options()) as url,
        http_client(url) as http,
        event_source(http, last_id=cursor) as events,
    ):
        assert (ids(await events.take(1)), events.last_id) == (["missed"], f"{bus.identity}_recognitions.2.0")


async def test_a_cursor_from_another_cluster_with_the_same_prefix_gets_a_gap(cluster, bus, monkeypatch):
    produce_events(cluster, 0, made_up("first"))
    async with (
        serve_gateway(bus, ConsumerGroupMonitor(cluster), Access(), 0, Options()) as url,
        http_client(url) as http,
    ):
        async with event_source(http) as here:
            produce_events(cluster, 0, made_up("second"))
        describe = AIOKafkaAdminClient.describe_cluster

        async def under_another_id(admin):
            return await describe(admin) | {"cluster_id": "another"}

        monkeypatch.setattr(AIOKafkaAdminClient, "describe_cluster", under_another_id)
    async with (
        aclosing(KafkaBus(cluster)) as other,
        serve_gateway(other, ConsumerGroupMonitor(cluster), Access(), 0, Options()) as url,
        http_client(url) as http,
        event_source(http, last_id=here.last_id) as there,
    ):
        assert (await there.take(1))[0].get("event") == "gap"


async def test_subscribers_are_limited(blank, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SUBSCRIBERS", 1)
    async with event_source(blank.http):
        assert "subscribers" in (await blank.call("GET", "events", 503))["detail"]


OFFSETS = st.lists(st.integers(0, 10**17), min_size=1, max_size=9).map(lambda offsets: dict(enumerate(offsets)))


@given(OFFSETS, OFFSETS)
def test_a_cursor_keeps_each_topic_s_place(first, second):
    cursor = write_cursor("ab12", {RECOGNITIONS: first, ASSOCIATIONS: second})
    assert read_cursor(cursor, "ab12") == (True, {RECOGNITIONS: first, ASSOCIATIONS: second})


def test_a_cursor_tells_apart_topics_with_the_same_initial():
    cursor = write_cursor("ab12", {Topic("tallies", Recognition, {}): {0: 9}, TRAJECTORIES: {0: 2}})
    assert read_cursor(cursor, "ab12").positions == {TRAJECTORIES: {0: 2}}
