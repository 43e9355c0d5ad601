"""`kinestream bridge` on real Kafka."""

import asyncio
import json
from contextlib import aclosing

from aiokafka.admin import NewTopic

from kinestream import Client
from kinestream.paths.samples import SHAPES
from kinestream_schemas.topics import DEAD_LETTERS, TRAJECTORIES
from tests.support.clusters import produce, stopped
from tests.support.commands import complaint, receive, results, run, take
from tests.support.drawings import offline, performance, rng, stroke


async def test_a_topic_with_no_keys_gives_the_offline_events_through_a_kill(engine, cluster, bus, start, spawn):
    source, place = f"{cluster.prefix}-tags", ("--broker", cluster.address, "--prefix", cluster.prefix)
    flags = "bridge", "--from", source, "--fields", "stream=tag,t=ts,x=pos.x,y=pos.y"
    assert "no topic" in complaint(*flags, *place)
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(source, 5, 1)])
    await bus.apply((await bus.library()).adding(engine.library.entries.values()))
    paths = [performance(["check", "zigzag"]).replace(stream="7"), stroke(SHAPES["star"], rng(1)).replace(stream="8")]
    paths = [path.replace(t=1.7e12 + 1000 * path.t, time_unit="ms") for path in paths]
    rows = sorted((t, int(p.stream), x, y) for p in paths for t, x, y in zip(p.t, p.x, p.y, strict=True))
    messages = [
        {"value": {"tag": tag, "ts": t, "pos": {"x": x, "y": y}}, "partition": number % 5}
        for number, (t, tag, x, y) in enumerate(rows)
    ]
    produce(cluster, source, messages[:100])

    assert "--time-unit" in run(*flags, *place, "--dry-run").stderr
    flags = *flags, "--time-unit", "ms"
    shown = results(*flags, *place, "--dry-run")
    assert (len(shown), {line["stream"] for line in shown} <= {"7", "8"}, shown[0]["time_unit"]) == (10, True, "ms")
    assert not any((await bus.extent(TRAJECTORIES)).ends.values())

    patient = "import kinestream.runtime.streams as streams; streams.SILENCE_S = (600, 600)"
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
    async with aclosing(await bus.listen(DEAD_LETTERS, from_start=True)) as letters:
        letter = json.loads((await receive(letters, 1))[0].value)
    assert (letter["service"], letter["topic"], letter["payload"]) == ("bridge", source, "nonsense")
    assert await stopped(second) == 0
