"""What a broker may legally store, and aiokafka cannot read."""

import asyncio
import json
import struct
from contextlib import aclosing, suppress
from uuid import uuid4

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import Producer

from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import read_to_end
from kinestream_schemas.topics import MOVEMENTS, TRAJECTORIES
from tests.support.commands import PATIENCE_S, receive, until

NO_CODEC, GZIP = 0, 1
BATCH_HEADER = struct.Struct(">qi9xh34xi")  # base offset, length, attributes, record count
LENGTH_END, CONTROL = 12, 0x20


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


async def send_batch(producer, topic, codec, times, odd_time=None):
    batch = producer.create_batch()
    batch._builder = _DefaultRecordBatchBuilderPy(2, codec, False, -1, -1, -1, 2**20)
    for t in times:
        value = json.dumps({"t": t, "x": t, "y": 0}).encode() + b" " * 200  # so that compressing it pays
        headers = [(Latin1("café") if t == odd_time else "plain", b"1")]
        batch.append(timestamp=None, key=b"tag", value=value, headers=headers)
    await (await producer.send_batch(batch, topic, partition=0))


async def test_a_record_whose_header_name_is_not_utf_8_is_read_by_clients_and_services(cluster, bus, start):
    async with AIOKafkaProducer(bootstrap_servers=cluster.servers) as producer:
        for batch in [(NO_CODEC, [0]), (NO_CODEC, [1, 2, 3], 2), (GZIP, [4, 5, 6], 5), (NO_CODEC, [7])]:
            await send_batch(producer, TRAJECTORIES.under(cluster.prefix), *batch)
    async with aclosing(await bus.listen(TRAJECTORIES, from_start=True)) as listener:
        records = await receive(listener, 8)
    assert [record.offset for record in records] == list(range(8))
    assert [record.headers[0] for record in records[1:3]] == [("plain", b"1"), ("caf\ufffd", b"1")]
    async with aclosing(await bus.listen(MOVEMENTS)) as listener:
        await start("labeler")
        assert [json.loads(record.value)["t"] for record in await receive(listener, 8)] == [[t] for t in range(8)]


def has_empty_control_batch(segment):
    while len(segment) >= BATCH_HEADER.size:
        _, length, attributes, count = BATCH_HEADER.unpack_from(segment)
        if attributes & CONTROL and not count:
            return True
        segment = segment[LENGTH_END + length :]
    return False


@pytest.mark.xdist_group("secured")
async def test_an_empty_control_batch_that_compaction_left_is_passed_over(secured):
    cluster, topic = Cluster(secured.address()), f"compacted-{uuid4().hex[:8]}"
    eager = {
        "cleanup.policy": "compact",
        "min.cleanable.dirty.ratio": "0",
        "segment.ms": "1",
        "delete.retention.ms": "0",
    }
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(topic, 1, 1, topic_configs=eager)])
    fenced, successor = (Producer(secured.client(**{"transactional.id": topic})) for _ in range(2))
    fenced.init_transactions(PATIENCE_S)
    fenced.begin_transaction()
    fenced.produce(topic, b"aborted", b"first")
    fenced.flush(PATIENCE_S)
    successor.init_transactions(PATIENCE_S)  # this aborts the transaction, and the broker keeps that marker's batch

    async with cluster.producer() as producer:

        async def is_compacted():
            await producer.send_and_wait(topic, b"filler", b"filler")
            with suppress(FileNotFoundError):  # the cleaner is swapping the segment
                return has_empty_control_batch((secured.folder / f"1/topics/{topic}-0/{0:020}.log").read_bytes())
            return False

        await until(is_compacted)
        await producer.send_and_wait(topic, b"kept", b"last")
    async with asyncio.timeout(PATIENCE_S):
        values = {record.value async for records, _ in read_to_end(cluster, topic, 0) for record in records}
    assert values == {b"filler", b"kept"}
