"""Each role works with only the ACLs that the documentation lists for it, and is told which one it lacks."""

import asyncio
from contextlib import aclosing
from uuid import uuid4

import pytest
from aiokafka.admin import NewTopic

from kinestream import Client, Trajectory, errors
from kinestream.connectors.bridge.fields import Fields
from kinestream.connectors.bridge.service import Bridge
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.stage import Options
from kinestream.transport.kafka import topics
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.group_monitor import ConsumerGroupMonitor
from kinestream.transport.kafka.topics import check_settings, ensure_topics
from kinestream_schemas.topics import FRAMES, MOVEMENTS, TRAJECTORIES
from tests.faults.brokers import PASSWORD
from tests.support.clusters import committed_everything, produce, produce_events, stopped
from tests.support.commands import receive, results, take
from tests.support.forks import Forked
from tests.support.subscribers import event_source, made_up
from tests.support.systems import http_client

pytestmark = pytest.mark.xdist_group("secured")

PROMPT_S = 10  # sooner than any of the client's time limits
POINT = {"t": 0, "x": 0, "y": 0}


@pytest.fixture
def prefix():
    return f"test-{uuid4().hex[:8]}"


@pytest.fixture
async def owner(secured, prefix):
    """The system as a superuser sees it, with its topics made."""
    await ensure_topics(cluster := Cluster(secured.address(), prefix, 2))
    return cluster


async def count(cluster, topic):
    async with aclosing(KafkaBus(cluster)) as bus:
        return sum((await bus.offset_range(topic)).ends.values())


async def refusal(doing):
    with pytest.raises(errors.BrokerError) as caught:
        await asyncio.wait_for(doing, PROMPT_S)
    assert isinstance(caught.value, errors.ForbiddenError), caught.value
    return str(caught.value)


async def test_an_administrator_makes_safe_topics_whatever_the_broker_s_defaults(secured, prefix):
    cluster = secured.user(prefix, "Create *", "Describe *", "DescribeConfigs *")
    made = await ensure_topics(cluster, {f"{prefix}.state.labeler": f"{prefix}.trajectories"})
    await check_settings(cluster, made)
    assert len(made) == 9


async def test_a_sensor_and_a_camera_need_only_write_on_their_topic(secured, prefix, owner):
    async with Client(KafkaBus(secured.user(prefix, "Write trajectories"))) as sensor:
        await sensor.publish("tag", **POINT)
        assert f"Read the topic {prefix}.library" in await refusal(sensor.library())
        assert f"Write the topic {prefix}.frames" in await refusal(sensor.publish_frame("tag", b"picture"))
    async with Client(KafkaBus(secured.user(prefix, "Write frames"))) as camera:
        await camera.publish_frame("hall", b"picture")
    assert (await count(owner, TRAJECTORIES), await count(owner, FRAMES)) == (1, 1)


async def test_a_client_creates_the_topic_that_it_needs_although_it_may_not_create_the_rest(secured, prefix):
    async with Client(KafkaBus(secured.user(prefix, "Write *", "Create trajectories"))) as client:
        await client.publish("tag", **POINT)
        assert "lacks the right to Create it" in await refusal(client.publish_frame("tag", b"picture"))


@pytest.mark.parametrize("others", [(), ("Describe *",), ("Write frames",)])
async def test_a_client_writes_again_once_its_right_is_restored(secured, prefix, owner, others):
    cluster = secured.user(prefix, "Write trajectories", *others)
    async with Client(KafkaBus(cluster)) as client:
        await client.publish("tag", **POINT)
        secured.revoke(cluster, "Write trajectories")
        for _ in range(2):  # the second write is a new producer's first
            assert f"Write the topic {prefix}.trajectories" in await refusal(client.publish("tag", **POINT))
        secured.grant(cluster, "Write trajectories")
        await client.publish("tag", **POINT)
    assert await count(owner, TRAJECTORIES) == 2


async def test_a_subscriber_needs_read_on_the_topic_and_on_its_group(secured, prefix, owner):
    cluster = secured.user(prefix, "Read recognitions", "Read group arm*", "Describe group leg")
    async with Client(KafkaBus(cluster)) as client:
        subscriptions = [client.subscribe(), *(client.subscribe(s, group=f"{prefix}.arm") for s in (None, "robot"))]
        await client.subscribed()
        produce_events(owner, 0, made_up("wave"))
        assert [(await take(events, 1))[0].id for events in subscriptions] == ["wave"] * 3
        for group in (f"{prefix}.leg", f"{prefix}.ear"):
            assert f"Read the group {group}" in await refusal(anext(client.subscribe(group=group)))
        assert f"Read the topic {prefix}.associations" in await refusal(anext(client.associations()))
    async with Client(KafkaBus(secured.user(prefix, "Describe recognitions", "Read group eye"))) as client:
        for group in (None, f"{prefix}.eye"):
            assert f"Read the topic {prefix}.recognitions" in await refusal(anext(client.subscribe(group=group)))


async def test_a_teacher_needs_read_and_write_on_the_library(secured, prefix, owner):
    async with Client(KafkaBus(secured.user(prefix, "Read library", "Write library"))) as client:
        await client.teach("line", Trajectory(x=[0, 1, 2], y=[0, 1, 2]))
        await client.forget("line")
        assert (await client.library()).entries == {}
    async with Client(KafkaBus(secured.user(prefix, "Describe library"))) as client:
        assert f"Read the topic {prefix}.library" in await refusal(client.library())


async def test_the_gateway_works_with_its_rights_and_recovers_from_a_refused_write(secured, prefix, owner):
    cluster = secured.user(prefix, "Read *", "Write trajectories", "Write frames", "Write library", "Describe group *")
    async with (
        aclosing(KafkaBus(cluster)) as bus,
        serve_gateway(bus, ConsumerGroupMonitor(cluster), Access(), 0, Options(), owns_services=False) as url,
        http_client(url) as http,
        event_source(http, "topic=trajectories") as echoes,
    ):
        statuses = [(await http.post("/v1/streams/tag/points", json=POINT)).status_code]
        secured.revoke(cluster, "Write trajectories")
        refused = await http.post("/v1/streams/tag/points", json=POINT)
        secured.grant(cluster, "Write trajectories")
        for answer in (
            await http.post("/v1/streams/tag/points", json=POINT),
            await http.post("/v1/facts", json={"object": "cup", "action": "drink"}),
            await http.get("/v1/services"),
        ):
            statuses.append(answer.status_code)
        assert (statuses, refused.status_code) == ([202, 202, 201, 200], 503)
        assert f"Write the topic {prefix}.trajectories" in refused.json()["detail"]
        assert len(await echoes.take(2)) == 2


async def test_a_service_needs_only_its_own_topics_and_group(secured, prefix, owner):
    await ensure_topics(owner, {f"{prefix}.state.labeler": f"{prefix}.trajectories"})
    reading = "Read trajectories", "Read library", "Read state.labeler", "Read group labeler"
    cluster = secured.user(prefix, *reading, "Write movements", "Write dead-letters", "Write state.labeler")
    login = "--tls-ca", secured.certificate, "--sasl", "PLAIN", "--username", cluster.security.username
    flags = "--broker", cluster.address, "--prefix", prefix, "--port", 0, *login, "--password", PASSWORD
    async with aclosing(KafkaBus(owner)) as bus, aclosing(await bus.listen(MOVEMENTS)) as listener:
        await Client(bus).publish("tag", **POINT)
        labeler = Forked(("run", "labeler", *flags))
        try:
            assert (await receive(listener, 1))[0].key == b"tag"
            await committed_everything(owner, "labeler", "trajectories")
            assert await stopped(labeler) == 0
        finally:
            labeler.kill()


async def test_the_bridge_needs_only_its_source_its_group_and_what_it_writes(secured, prefix, owner):
    async with owner.admin() as admin:
        await admin.create_topics([NewTopic(f"{prefix}.tags", 1, 1)])
    produce(owner, f"{prefix}.tags", [{"key": "tag", "value": POINT}])
    cluster = secured.user(prefix, "Read tags", "Read group bridge.*", "Write trajectories", "Write dead-letters")
    async with (
        aclosing(KafkaBus(owner)) as bus,
        aclosing(await bus.listen(TRAJECTORIES)) as listener,
        Bridge(cluster, f"{prefix}.tags", Fields({})).serving(),
    ):
        assert (await receive(listener, 1))[0].key == b"tag"


@pytest.mark.parametrize("right", ["Read library", "DescribeConfigs library"])
async def test_a_bound_on_compaction_that_we_may_not_set_is_only_a_warning(secured, prefix, caplog, right):
    async with Cluster(secured.address()).admin() as admin:
        await admin.create_topics([NewTopic(f"{prefix}.library", 1, 1, topic_configs={"cleanup.policy": "compact"})])
    await topics.bound_compaction_lag(secured.user(prefix, "Describe library", right))
    (warning,) = [record.getMessage() for record in caplog.records if record.name.startswith("kinestream")]
    assert f"max.compaction.lag.ms=21600000 on {prefix}.library" in warning


async def test_the_publish_command_needs_only_write(secured, prefix, owner, tmp_path, monkeypatch):
    user = secured.user(prefix, "Write trajectories")
    monkeypatch.setenv("KINESTREAM_PASSWORD", PASSWORD)
    (tmp_path / "tag.csv").write_text("t,x,y\n0,0,0\n20,0,1\n")
    login = "--tls-ca", secured.certificate, "--sasl", user.security.sasl, "--username", user.security.username
    async with aclosing(KafkaBus(owner)) as bus, aclosing(await bus.listen(TRAJECTORIES)) as listener:
        arguments = tmp_path / "tag.csv", "--fast", "--broker", user.address, "--prefix", prefix, *login
        assert (await asyncio.to_thread(results, "publish", *arguments))[0]["points"] == 2
        sent = TRAJECTORIES.read((await receive(listener, 1))[0].value)
    assert (sent.t, sent.time_unit) == ([0, 20], None)  # The stream's own unit still applies.
