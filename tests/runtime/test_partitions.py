"""Partitions that are added to a topic are read from their start, within seconds."""

import asyncio
import json
from contextlib import aclosing

import pytest
from aiokafka import OffsetAndMetadata

from kinestream import Client
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.stage import Options
from kinestream.transport.bus import OffsetRange
from kinestream.transport.kafka.group_member import StartingPoints
from kinestream.transport.kafka.group_monitor import ConsumerGroupMonitor
from kinestream_schemas.topics import MOVEMENTS, RECOGNITIONS
from tests.support.clusters import add_partitions, produce, produce_events
from tests.support.commands import receive, take
from tests.support.subscribers import event_source, made_up
from tests.support.systems import http_client

SOON_S = 30  # Kafka's clients look for new partitions every five minutes unless told otherwise


async def test_running_subscribers_and_those_that_were_away_read_a_new_partition(cluster, bus):
    async with (
        Client(cluster.address, cluster.prefix) as client,
        serve_gateway(bus, ConsumerGroupMonitor(cluster), Access(), 0, Options()) as url,
        http_client(url) as http,
        event_source(http) as live,
    ):
        async with aclosing(client.subscribe(group=f"{cluster.prefix}-away")) as leaving, event_source(http) as left:
            running = [client.subscribe(), client.subscribe(group=cluster.prefix)]
            await client.subscribed()
            produce_events(cluster, 0, made_up("old"))
            await asyncio.gather(live.take(1), left.take(1), *(take(events, 1) for events in (leaving, *running)))
        await add_partitions(cluster, "recognitions", 4)
        produce_events(cluster, 3, made_up("new"))
        assert (await bus.offset_range(RECOGNITIONS)).ends == {0: 1, 1: 0, 2: 0, 3: 1}
        async with asyncio.timeout(SOON_S), event_source(http, last_id=left.last_id) as resumed:
            for events in (*running, client.subscribe(group=f"{cluster.prefix}-away")):
                assert (await take(events, 1))[0].id == "new"
            for source in (live, resumed):
                assert (await source.take(1))[0]["id"] == "new"
        assert live.last_id.endswith("_recognitions.1.0.0.1")


async def test_a_service_reads_a_new_partition(cluster, bus, start):
    async with aclosing(await bus.listen(MOVEMENTS)) as listener:
        labeler = await start("labeler")
        for topic in ("state.labeler", "trajectories"):
            await add_partitions(cluster, topic, 3)
        point = {"value": {"t": 0, "x": 0, "y": 0}, "key": "moved", "partition": 2}
        produce(cluster, f"{cluster.prefix}.trajectories", [point])
        (record,) = await asyncio.wait_for(receive(listener, 1), SOON_S)
        assert (json.loads(record.value)["stream"], labeler.poll()) == ("moved", None)


@pytest.mark.parametrize(
    ("initial", "commits", "start"),
    [
        pytest.param({0: 5, 1: 5}, {}, 5, id="a new group"),
        pytest.param({0: 5, 1: 5}, {0: (5, "partitions=2")}, 5, id="another member of a new group was quicker"),
        pytest.param({0: 5, 1: 5}, {0: (5, "partitions=1")}, 2, id="added while the group was away"),
        pytest.param({0: 5, 1: 5}, {0: (5, "")}, 2, id="added since release 0.4 committed"),
        pytest.param({0: 5}, {}, 2, id="added while a new group was joining"),
        pytest.param({0: 5, 1: 5}, {1: (99, "partitions=2")}, 2, id="the topic was made again"),
    ],
)
def test_where_a_group_starts_its_second_partition(initial, commits, start):
    commits = {number: OffsetAndMetadata(*commit) for number, commit in commits.items()}
    assert StartingPoints(initial).choose([1], commits, OffsetRange(firsts={1: 2}, ends={1: 9})) == {1: start}
