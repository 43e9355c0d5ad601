"""What only real Kafka can show: replicas, snapshots and other people's clients."""

import asyncio
import json
from contextlib import aclosing

import pytest
from confluent_kafka import Producer

from kinestream import Client, KinestreamError
from kinestream.paths.preprocess import PreprocessState
from kinestream.paths.samples import SHAPES
from kinestream.runtime.kafka.batch_producer import BatchProducer
from kinestream.runtime.kafka.snapshots import Snapshots
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Partition, Stream
from kinestream.stages.labeler.stage import Labeler
from kinestream.transport.kafka.reading import read_at
from kinestream.transport.kafka.topics import ensure_topics
from kinestream_schemas.topics import DEAD_LETTERS, MOVEMENTS
from tests.support.clusters import committed_everything, stopped
from tests.support.commands import metric, receive, serving
from tests.support.drawings import lessons


async def test_records_are_read_again_by_their_offsets(cluster):
    topic = f"{cluster.prefix}.frames"
    async with cluster.producer() as producer:
        batches = BatchProducer(producer, await ensure_topics(cluster))
        frames = [(None, b"cam", b"%06d" % number * 20_000, ()) for number in range(40)]
        await asyncio.gather(*await batches.write(topic, 1, frames))
    records = await read_at(cluster, topic, 1, [2, 3, 25, 39, 40, 99])
    assert [(record.offset, int(record.value[:6])) for record in records] == [(2, 2), (3, 3), (25, 25), (39, 39)]


async def test_replicas_share_streams_hand_them_over_and_all_learn(cluster, bus, start):
    client, streams = Client(bus), [f"tag-{number}" for number in range(16)]

    async def step(t, expected):
        await asyncio.gather(*(client.publish(stream, t=t, x=t, y=0) for stream in streams))
        labels = {}
        while len(labels) < len(streams):
            movement = json.loads((await receive(listener, 1))[0].value)
            if movement["t"] == [t]:
                labels[movement["stream"]] = movement["labels"]
        assert labels == {stream: [expected] for stream in streams}

    async with aclosing(await bus.listen(MOVEMENTS)) as listener:
        first = await start("labeler")
        await step(0, "S")
        second = await start("labeler")
        await step(1, "R")
        open_streams = [await metric(url, "kinestream_open_streams", "labeler") for url in (first.url, second.url)]
        assert sum(open_streams) == 16
        assert min(open_streams) > 0

        await client.teach(*lessons(SHAPES)[0])
        for url in (first.url, second.url):
            await serving(url, (await bus.library()).version)

        assert await stopped(first) == 0
        await step(2, "R")


async def test_a_backlog_and_only_committed_transactions_are_read(cluster, bus, start):
    async with aclosing(await bus.listen(MOVEMENTS)) as listener:
        producer = Producer({"bootstrap.servers": cluster.address, "transactional.id": cluster.prefix})
        producer.init_transactions(60)
        for t, finish in enumerate(
            [producer.commit_transaction, producer.abort_transaction, producer.commit_transaction]
        ):
            producer.begin_transaction()
            producer.produce(f"{cluster.prefix}.trajectories", json.dumps({"t": t, "x": t, "y": 0}), "tag")
            producer.flush()
            finish(60)
        await start("labeler")
        assert [json.loads(record.value)["t"] for record in await receive(listener, 2)] == [[0], [2]]
    await committed_everything(cluster, "labeler", "trajectories")
    assert not any((await bus.offset_range(DEAD_LETTERS)).ends.values())  # what it passed over had not expired


async def test_a_restore_ignores_a_stale_writer_and_skips_old_snapshots(cluster):
    topic, codec = f"{cluster.prefix}.state.labeler", SnapshotCodec(Labeler)
    counts = await ensure_topics(cluster, {topic: f"{cluster.prefix}.trajectories"})

    async def save(snapshots, stream, offset):
        snapshots.partition.streams[stream] = Stream(PreprocessState(t=offset), offset=offset)
        snapshots.partition.changed.add(stream)
        await snapshots.save(snapshots.take_pending(), batches)

    owner, frozen = (Snapshots(topic, codec, Partition(0), restore_offset=0) for _ in range(2))
    async with cluster.producer() as producer:
        batches = BatchProducer(producer, counts)
        await save(owner, "quiet", 0)
        await save(owner, "expired", 1)
        for offset in range(2, 100):
            await save(owner, "busy", offset)
        del owner.partition.streams["expired"]
        owner.partition.changed.add("expired")
        await save(owner, "busy", 100)
        await save(frozen, "busy", 50)

    heir = Snapshots(topic, codec, Partition(0), owner.restore_offset)
    await heir.restore(cluster)
    assert owner.restore_offset > 0
    assert {name: stream.offset for name, stream in heir.partition.streams.items()} == {"quiet": 0, "busy": 100}
    assert heir.partition.changed == {"busy"}


async def test_a_state_topic_that_does_not_match_its_input_is_refused(cluster):
    state = f"{cluster.prefix}.state.labeler"
    await ensure_topics(cluster, {state: f"{cluster.prefix}.trajectories"})
    with pytest.raises(KinestreamError, match="must match"):
        await ensure_topics(cluster, {state: f"{cluster.prefix}.library"})


async def test_prefixes_are_separate_systems(cluster, bus):
    await Client(bus).teach(*lessons(SHAPES)[0])
    async with Client(cluster.address, prefix=f"{cluster.prefix}-other") as other:
        assert (len((await bus.library()).examples), len((await other.library()).examples)) == (1, 0)
