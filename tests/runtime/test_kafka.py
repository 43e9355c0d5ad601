"""What only real Kafka can show: crashes, replicas, snapshots and other people's clients."""

import asyncio
import json
from contextlib import ExitStack, aclosing
from uuid import uuid4

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from kinestream import Client, KinestreamError
from kinestream.labeler.stage import Labeler
from kinestream.paths.following import Cursor
from kinestream.paths.samples import SHAPES
from kinestream.runtime.kafka.bus import KafkaBus
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.outbox import Outbox
from kinestream.runtime.kafka.snapshots import SnapshotCodec, Snapshots
from kinestream.runtime.processes import free_port
from kinestream.runtime.streams import Partition, Stream
from kinestream_schemas.topics import MOVEMENTS
from tests.support import commands
from tests.support.commands import metric, receive, serving, take, until
from tests.support.drawings import lessons, offline, performance
from tests.support.footage import ACTIONS, clip_lessons, film, lend_model, named, watcher


@pytest.fixture
def cluster(broker):
    return Cluster(broker, f"test-{uuid4().hex[:8]}", partitions=4)


@pytest.fixture
async def bus(cluster):
    async with aclosing(KafkaBus(cluster)) as bus:
        yield bus


@pytest.fixture
def start(cluster, bus):
    """Starts replicas of services. Gives each one's process and address once it is ready."""

    async def start(*services, prelude=None):
        version, replicas = (await bus.library()).version, []
        for service in services:
            flags = "--broker", cluster.address, "--prefix", cluster.prefix, "--port", (port := free_port())
            process = stack.enter_context(commands.started("run", service, *flags, prelude=prelude))
            replicas.append((process, f"http://127.0.0.1:{port}"))
        for _, url in replicas:
            await serving(url, version)
        return replicas

    with ExitStack() as stack:
        yield start


async def committed_everything(cluster, service, topic):
    consumer = Consumer({"bootstrap.servers": cluster.address, "group.id": f"{cluster.prefix}.{service}"})
    places = [TopicPartition(f"{cluster.prefix}.{topic}", number) for number in range(cluster.partitions)]

    def done():
        commits = consumer.committed(places, timeout=30)
        return all(max(place.offset, 0) == consumer.get_watermark_offsets(place, timeout=30)[1] for place in commits)

    await until(lambda: asyncio.to_thread(done))
    consumer.close()


async def test_killing_services_in_mid_gesture_loses_and_changes_nothing(engine, cluster, bus, start):
    client = Client(bus)
    for lesson in lessons(SHAPES):
        await client.teach(*lesson)
    paths = {f"s{seed}": performance(list(SHAPES), seed=seed) for seed in range(6)}
    expected = [event for name, path in paths.items() for event in engine.recognize(path.replace(stream=name))]

    async def publish(first, stop):
        for at in range(first, stop, 10):
            await asyncio.gather(*(client.publish(name, path[at : at + 10]) for name, path in paths.items()))

    replicas, events = await start("encoder", "classifier"), client.subscribe()
    await publish(0, 220)  # into the second gesture
    await committed_everything(cluster, "encoder", "trajectories")
    await publish(220, 480)  # past the last snapshot
    live = await take(events, 18)
    for process, _ in replicas:
        process.kill()
    await publish(480, 730)
    await start("encoder", "classifier")
    live += await take(events, 12)
    await client.close()
    assert len(expected) == 30
    assert sorted(offline(live), key=lambda event: (event.stream, event.end)) == expected


async def test_killing_the_matcher_in_mid_action_loses_and_changes_nothing(cluster, bus, start, data):
    client = Client(bus)
    lend_model(data)
    for lesson in clip_lessons():
        await client.teach(*lesson)
    clips = {f"cam{seed}": film(ACTIONS, seed=seed) for seed in range(3)}
    expected = [event for name, clip in clips.items() for event in watcher().recognize(named(clip, name), "action")]

    async def publish(frames, end=False):
        await asyncio.gather(*(client.publish(name, clip[frames], end=end) for name, clip in clips.items()))

    # The cameras wait here for a snapshot, which must not count as their falling silent.
    patient = "import kinestream.runtime.streams as streams; streams.SILENCE_S = (600, 600)"
    ((process, _),), events = await start("matcher", prelude=patient), client.subscribe()
    await publish(slice(60))  # into the walk
    await committed_everything(cluster, "matcher", "frames")
    process.kill()
    await publish(slice(60, None), end=True)
    await start("matcher")
    live = await take(events, 9)
    await client.close()
    assert sorted(offline(live), key=lambda event: (event.stream, event.end)) == expected


async def test_records_are_read_again_by_their_offsets(cluster):
    topic = f"{cluster.prefix}.frames"
    async with cluster.producer() as producer:
        outbox = Outbox(producer, await cluster.ensure_topics())
        await outbox.send(topic, 1, [(b"cam", b"%06d" % number * 20_000, ()) for number in range(40)])
        await outbox.flush()
    records = await cluster.read_at(topic, 1, [2, 3, 25, 39, 40, 99])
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
        ((first, first_url),) = await start("labeler")
        await step(0, "S")
        ((_, second_url),) = await start("labeler")
        await step(1, "R")
        shares = [await metric(url, "kinestream_open_streams", "labeler") for url in (first_url, second_url)]
        assert sum(shares) == 16
        assert min(shares) > 0

        await client.teach(*lessons(SHAPES)[0])
        for url in (first_url, second_url):
            await serving(url, (await bus.library()).version)

        first.terminate()
        assert await asyncio.to_thread(first.wait) == 0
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


async def test_a_restore_ignores_a_stale_writer_and_skips_old_snapshots(cluster):
    topic, codec = f"{cluster.prefix}.state.labeler", SnapshotCodec(Labeler.state_type)
    counts = await cluster.ensure_topics({topic: f"{cluster.prefix}.trajectories"})

    async def save(snapshots, stream, offset):
        snapshots.partition.streams[stream] = Stream(Cursor(t=offset), offset=offset)
        snapshots.partition.changed.add(stream)
        await snapshots.save(outbox)

    owner, frozen = (Snapshots(topic, codec, Partition(0), base=0) for _ in range(2))
    async with cluster.producer() as producer:
        outbox = Outbox(producer, counts)
        await save(owner, "quiet", 0)
        await save(owner, "expired", 1)
        for offset in range(2, 100):
            await save(owner, "busy", offset)
        del owner.partition.streams["expired"]
        owner.partition.changed.add("expired")
        await save(owner, "busy", 100)
        await save(frozen, "busy", 50)

    heir = Snapshots(topic, codec, Partition(0), owner.base)
    await heir.restore(cluster)
    assert owner.base > 0
    assert {name: stream.offset for name, stream in heir.partition.streams.items()} == {"quiet": 0, "busy": 100}
    assert heir.partition.changed == {"busy"}


async def test_a_state_topic_that_does_not_match_its_input_is_refused(cluster):
    state = f"{cluster.prefix}.state.labeler"
    await cluster.ensure_topics({state: f"{cluster.prefix}.trajectories"})
    with pytest.raises(KinestreamError, match="must match"):
        await cluster.ensure_topics({state: f"{cluster.prefix}.library"})


async def test_prefixes_are_separate_systems(cluster, bus):
    await Client(bus).teach(*lessons(SHAPES)[0])
    async with Client(cluster.address, prefix=f"{cluster.prefix}-other") as other:
        assert (len((await bus.library()).examples), len((await other.library()).examples)) == (1, 0)
