"""A fresh system on the shared broker, and services to start on it, as fixtures."""

import asyncio
import json
import os
import shutil
from contextlib import aclosing
from uuid import uuid4

import pytest
from aiokafka.admin import NewPartitions
from confluent_kafka import Consumer, Producer, TopicPartition

from kinestream.launcher.processes import free_port
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.topics import ensure_topics, existing_topics
from tests.support.commands import PATIENCE_S, serving, until
from tests.support.forks import Forked
from tests.support.secured import SecuredBroker

# A prelude with which the group drops a replica a second after its death.
QUICK_TO_NOTICE = "from kinestream.runtime.kafka import faust_consumer as t; t.SESSION_S, t.HEARTBEAT_S = 1, 0.1\n"


@pytest.fixture
def partitions():
    return 2


@pytest.fixture
def cluster(broker, partitions):
    return Cluster(broker, f"test-{uuid4().hex[:8]}", partitions)


@pytest.fixture
async def bus(cluster):
    async with aclosing(KafkaBus(cluster)) as bus:
        await bus.library()
        yield bus


@pytest.fixture(scope="session")
def secured(kafka_jars, tmp_path_factory):
    """A broker with ACLs. Its tests belong in the xdist group `secured`, so that only one is started."""
    if not shutil.which("openssl"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("openssl is not installed")
    with SecuredBroker(tmp_path_factory.mktemp("secured")) as started:
        yield started


@pytest.fixture
def spawn(cluster, bus):
    """Starts a command on the system. The process has the `url` of its status pages."""

    def spawn(*arguments, prelude=""):
        flags = "--broker", cluster.address, "--prefix", cluster.prefix, "--port", (port := free_port())
        processes.append(process := Forked((*arguments, *flags), prelude=prelude))
        process.url = f"http://127.0.0.1:{port}"
        return process

    processes = []
    yield spawn
    for process in processes:
        process.terminate()
    for process in processes:
        process.wait(5)
        process.kill()


@pytest.fixture
def start(spawn, bus):
    """Starts a replica of a service, and gives its process once it is ready."""

    async def start(service, *flags, prelude=""):
        process = spawn("run", service, *flags, prelude=prelude)
        await serving(process.url, (await bus.library()).version)
        return process

    return start


async def stopped(process):
    """Its exit code after SIGTERM."""
    process.terminate()
    return await asyncio.to_thread(process.wait, PATIENCE_S)


def produce(cluster, topic, messages, **settings):
    """Each message is librdkafka's arguments, but that its value may be what to write as JSON."""
    producer = Producer({"bootstrap.servers": cluster.address} | settings)
    for message in messages:
        value = message["value"]
        producer.produce(topic, **message | {"value": value if isinstance(value, bytes) else json.dumps(value)})
    assert producer.flush(PATIENCE_S) == 0


def unread(cluster, service, topic):
    consumer = Consumer({"bootstrap.servers": cluster.address, "group.id": f"{cluster.prefix}.{service}"})
    tps = [TopicPartition(f"{cluster.prefix}.{topic}", number) for number in range(cluster.partitions)]
    commits = consumer.committed(tps, timeout=30)
    count = sum(consumer.get_watermark_offsets(tp, timeout=30)[1] - max(tp.offset, 0) for tp in commits)
    consumer.close()
    return count


async def committed_everything(cluster, service, topic):
    await until(lambda: asyncio.to_thread(lambda: not unread(cluster, service, topic)))


async def add_partitions(cluster, topic, total):
    name = f"{cluster.prefix}.{topic}"
    async with cluster.admin() as admin:
        await admin.create_partitions({name: NewPartitions(total)})

        async def has_them():
            return (await existing_topics(admin))[name].partitions == total

        await until(has_them)


def produce_events(cluster, partition, *events):
    """Each event is the `ProducerRecord` of a recognition."""
    messages = [{"key": event.key, "value": event.value, "partition": partition} for event in events]
    produce(cluster, f"{cluster.prefix}.recognitions", messages)


async def made_again(cluster, bus, topic):
    """The system needs 8 partitions, as the broker gives a topic that it makes because a reader asks for it."""

    async def is_new():
        await ensure_topics(cluster)
        return not any((await bus.offset_range(topic)).ends.values())

    async with cluster.admin() as admin:
        await admin.delete_topics([topic.under(cluster.prefix)])
    await until(is_new)
