"""On a running Kafka, what is forgotten leaves the broker in a bounded time."""

from contextlib import aclosing

import pytest

from kinestream import Client, StreamSettings
from kinestream.library.changelog import change_records
from kinestream.library.library import Library
from kinestream.tasks import running
from kinestream.transport.kafka.internals import set_topic_config
from kinestream.transport.kafka.reading import read_to_end
from kinestream_schemas import Fact
from tests.support.clusters import produce
from tests.support.commands import until


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr("kinestream.transport.kafka.library_topic.TIDY_EVERY_S", 0.3)


async def test_the_broker_erases_what_is_forgotten_and_what_a_dead_writer_left(cluster, bus, hurried):
    topic, client = f"{cluster.prefix}.library", Client(bus)
    async with cluster.admin() as admin:
        assert await set_topic_config(admin, topic, "max.compaction.lag.ms", "500")
    await client.add_fact("kept", action="stay")
    for dead_zone in range(10):
        await client.set_stream("*", StreamSettings(dead_zone=dead_zone))
    parts, _ = change_records(Library().plan_add([Fact(object="abandoned", action="go")]))
    produce(cluster, topic, [{"key": key, "value": value} for key, value in parts])
    await client.add_fact("secret", action="go")
    await client.forget_facts("secret")
    expected = (await client.library()).entries

    async def values():
        async with aclosing(read_to_end(cluster, topic, 0)) as batches:
            return [record.value async for records, _ in batches for record in records if record.value]

    async def is_compacted():
        return len(await values()) == 4  # A part and a commit each, for the fact and the setting.

    assert b"secret" in b"".join(await values())
    async with running(bus.keep_tidy()):
        await until(is_compacted)
    kept = b"".join(await values())
    assert not any(word in kept for word in (b"secret", b"abandoned"))
    async with Client(cluster.address, cluster.prefix) as newcomer:
        assert (await newcomer.library()).entries == expected
