"""A group of subscribers loses no event while its processes live."""

import asyncio
from contextlib import aclosing

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import CommitFailedError
from confluent_kafka.admin import AdminClient

from kinestream import Client
from kinestream_schemas.topics import RECOGNITIONS
from tests.faults.brokers import wait_until
from tests.support.clusters import produce_events
from tests.support.commands import PATIENCE_S, receive, take
from tests.support.subscribers import made_up

JOIN_LATENCY_S = 0.3


@pytest.fixture
async def client(cluster, bus):
    async with Client(cluster.address, cluster.prefix) as client:
        yield client


async def next_ids(events, count):
    return [event.id for event in await take(events, count)]


async def test_a_handler_that_blocks_until_its_group_drops_it_loses_nothing(cluster, client, monkeypatch):
    events, names = client.subscribe(group=cluster.prefix), list("abcde")
    await client.subscribed()
    produce_events(cluster, 0, *map(made_up, names))
    assert await next_ids(events, 1) == ["a"]
    admin = AdminClient({"bootstrap.servers": cluster.address})
    wait_until(lambda: not admin.describe_consumer_groups([cluster.prefix])[cluster.prefix].result().members, "a drop")
    rejoin = GroupCoordinator.ensure_active_group

    async def rejoin_slowly(*arguments):
        """Until it has joined, the group is empty, and the broker takes a commit from anybody."""
        await asyncio.sleep(JOIN_LATENCY_S)
        return await rejoin(*arguments)

    monkeypatch.setattr(GroupCoordinator, "ensure_active_group", rejoin_slowly)
    assert await next_ids(events, 2) == names[1:3]


async def test_a_subscriber_that_is_cancelled_during_its_commit_gives_the_event_back(cluster, client, monkeypatch):
    events, commit = client.subscribe(group=cluster.prefix), AIOKafkaConsumer.commit
    await client.subscribed()

    async def commit_and_cancel(consumer, offsets):
        monkeypatch.setattr(AIOKafkaConsumer, "commit", commit)
        await commit(consumer, offsets)
        waiting.cancel()
        await asyncio.sleep(0)

    monkeypatch.setattr(AIOKafkaConsumer, "commit", commit_and_cancel)
    produce_events(cluster, 0, made_up("a"), made_up("b"))
    await asyncio.wait([waiting := asyncio.create_task(take(events, 1))], timeout=PATIENCE_S)
    assert waiting.cancelled()
    assert await next_ids(client.subscribe(group=cluster.prefix), 1) == ["a"]


async def test_a_record_from_before_a_rebalance_is_not_committed(cluster, bus):
    async with aclosing(await bus.listen(RECOGNITIONS, cluster.prefix)) as first:
        for partition in range(2):
            produce_events(cluster, partition, made_up(f"in {partition}"))
        stale = await receive(first, 2)
        async with aclosing(await bus.listen(RECOGNITIONS, cluster.prefix)) as second:
            assert [await first.claim(record) for record in stale] == [False, False]
            again = await receive(first, 1) + await receive(second, 1)
    assert {record.value for record in again} == {record.value for record in stale}


async def test_a_new_group_keeps_its_starting_point_if_its_first_commit_is_refused(cluster, client, monkeypatch):
    commit, committed = AIOKafkaConsumer.commit, asyncio.Event()

    async def refuse(consumer, offsets):
        monkeypatch.setattr(AIOKafkaConsumer, "commit", accept)
        produce_events(cluster, 0, made_up("meanwhile"))
        consumer._coordinator.request_rejoin()  # as aiokafka does when the broker says that a rebalance has begun
        raise CommitFailedError

    async def accept(consumer, offsets):
        await commit(consumer, offsets)
        committed.set()

    monkeypatch.setattr(AIOKafkaConsumer, "commit", refuse)
    events = client.subscribe(group=cluster.prefix)
    await asyncio.wait_for(committed.wait(), PATIENCE_S)
    produce_events(cluster, 0, made_up("later"))
    assert await next_ids(events, 1) == ["meanwhile"]


async def test_a_filtered_group_starts_where_release_0_4_left_it(cluster, client):
    produce_events(cluster, 0, made_up("had"), made_up("missed"))
    async with cluster.consumer(group_id=cluster.prefix) as released:
        released.assign(places := [TopicPartition(RECOGNITIONS.under(cluster.prefix), n) for n in range(2)])
        await released.commit(dict(zip(places, (1, 0), strict=True)))
    async with aclosing(client.subscribe("robot", group=cluster.prefix)) as events:
        assert await next_ids(events, 1) == ["missed"]
    produce_events(cluster, 0, made_up("next"))
    assert await next_ids(client.subscribe("robot", group=cluster.prefix), 1) == ["next"]
