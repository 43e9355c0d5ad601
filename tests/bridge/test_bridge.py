"""`kinestream bridge` on real Kafka."""

import asyncio
import json
import time
from contextlib import aclosing

from aiokafka.admin import NewTopic
from confluent_kafka import Producer

from kinestream import Client
from kinestream.paths.samples import SHAPES
from kinestream_schemas.topics import DEAD_LETTERS, TRAJECTORIES
from tests.support.clusters import produce, stopped
from tests.support.commands import PATIENCE_S, complaint, get, metric, receive, results, run, take, until
from tests.support.drawings import offline, performance, rng, stroke


async def test_a_topic_with_no_keys_gives_the_offline_events_through_a_kill(engine, cluster, bus, start, spawn):
    source, target_flags = f"{cluster.prefix}-tags", ("--broker", cluster.address, "--prefix", cluster.prefix)
    flags = "bridge", "--from", source, "--fields", "stream=tag,t=ts,x=pos.x,y=pos.y"
    assert "no topic" in complaint(*flags, *target_flags)
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(source, 5, 1)])
    await bus.apply((await bus.library()).plan_add(engine.library.entries.values()))
    paths = [performance(["check", "zigzag"]).replace(stream="7"), stroke(SHAPES["star"], rng(1)).replace(stream="8")]
    paths = [path.replace(t=1.7e12 + 1000 * path.t, time_unit="ms") for path in paths]
    rows = sorted((t, int(p.stream), x, y) for p in paths for t, x, y in zip(p.t, p.x, p.y, strict=True))
    messages = [
        {"value": {"tag": tag, "ts": t, "pos": {"x": x, "y": y}}, "partition": number % 5}
        for number, (t, tag, x, y) in enumerate(rows)
    ]
    produce(cluster, source, messages[:100])

    assert "--time-unit" in run(*flags, *target_flags, "--dry-run").stderr
    flags = *flags, "--time-unit", "ms"
    shown = results(*flags, *target_flags, "--dry-run")
    assert (len(shown), {line["stream"] for line in shown} <= {"7", "8"}, shown[0]["time_unit"]) == (10, True, "ms")
    assert not any((await bus.offset_range(TRAJECTORIES)).ends.values())

    patient = "import kinestream.runtime.streams as streams; streams.MIN_SILENCE_S = streams.MAX_SILENCE_S = 600"
    async with Client(cluster.address, cluster.prefix) as client, aclosing(await bus.listen(TRAJECTORIES)) as sent:
        events = client.subscribe()
        await asyncio.gather(start("encoder"), start("classifier"), client.subscribed())
        first = spawn(*flags, prelude=patient)
        await receive(sent, 100)
        first.kill()
        produce(cluster, source, [*messages[100:], {"value": b"nonsense"}])
        second = spawn(*flags)
        live = sorted(offline(await take(events, 3)), key=lambda event: event.stream)
    assert live == [event for path in paths for event in engine.recognize(path)]
    async with aclosing(await bus.listen(DEAD_LETTERS, from_start=True)) as dead_letters:
        letter = json.loads((await receive(dead_letters, 1))[0].value)
    assert (letter["service"], letter["topic"], letter["payload"]) == ("bridge", source, "nonsense")
    assert await stopped(second) == 0


async def new_source(cluster):
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(source := f"{cluster.prefix}-tags", 1, 1)])
    return source


async def test_schema_registrys_json_is_read_tombstones_are_passed_over_and_avro_is_named(cluster, bus, spawn):
    source, prefix = await new_source(cluster), b"\0\0\0\0\7"
    producer = Producer({"bootstrap.servers": cluster.address})
    dry_run = "bridge", "--from", source, "--broker", cluster.address, "--prefix", cluster.prefix, "--dry-run"
    for value in (prefix + b'{"t": 1, "x": 2, "y": 3}', *[None] * 30):
        producer.produce(source, value, prefix + b'"tag"')
    assert producer.flush(PATIENCE_S) == 0
    assert [line["stream"] for line in results(*dry_run)] == ["tag"]
    produce(cluster, source, [{"key": b"tag", "value": prefix + b"\x06tag\x02"}])
    assert "Avro or Protobuf" in run(*dry_run).stderr

    async with (
        aclosing(await bus.listen(TRAJECTORIES)) as sent,
        aclosing(await bus.listen(DEAD_LETTERS)) as dead_letters,
    ):
        spawn("bridge", "--from", source)
        (letter,) = await receive(dead_letters, 1)
        assert (json.loads(letter.value)["offset"], b"Avro or Protobuf" in letter.value) == (31, True)
        assert json.loads((await receive(sent, 1, b"tag"))[0].value)["x"] == [2]


async def test_an_open_transaction_is_no_lag_no_stall_and_no_silence(cluster, bus, spawn):
    source = await new_source(cluster)
    producer = Producer({"bootstrap.servers": cluster.address, "transactional.id": source})
    producer.init_transactions(PATIENCE_S)
    producer.begin_transaction()
    produce(cluster, source, [{"key": b"tag", "value": {"t": 1, "x": 1, "y": 1}}])
    producer.produce(source, b'{"t": 2, "x": 2, "y": 2}', b"tag")
    assert producer.flush(PATIENCE_S) == 0

    async with aclosing(await bus.listen(TRAJECTORIES)) as sent:
        bridge = spawn("bridge", "--from", source, prelude="import kinestream.monitoring.status as s; s.STALL_S = 1.5")
        await receive(sent, 1)
        long_enough = time.monotonic() + 2  # for both a stall and a silence

        async def stayed_well():
            assert not await metric(bridge.url, "kinestream_lag_records", "bridge")
            return time.monotonic() > long_enough and (await get(f"{bridge.url}/healthz"))[0] == 200

        await until(stayed_well)
        assert await metric(bridge.url, "kinestream_lag_records", "bridge") == 0
        producer.commit_transaction(PATIENCE_S)
        point, silent = [json.loads(record.value) for record in await receive(sent, 2)]
    assert (point["x"], silent) == ([2], {"silent": True})
