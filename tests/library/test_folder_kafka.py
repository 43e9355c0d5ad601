"""A data folder has one library, whether or not its own Kafka runs."""

import asyncio
import json
import shutil
from contextlib import aclosing, asynccontextmanager

import pytest

from kinestream import Client, Engine, StreamSettings
from kinestream.launcher.local_kafka import local_broker
from kinestream.launcher.target import Target
from kinestream.library.changelog import change_records
from kinestream.library.data_folder import DataFolder
from kinestream.library.entries import key_of
from kinestream.library.exports import read_export
from kinestream.library.library import Change, Library
from kinestream.library.sqlite import SqliteLibrary
from kinestream.paths.samples import SHAPES
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.topics import ensure_topics
from kinestream_schemas.library import StreamRule
from tests.support.clusters import produce
from tests.support.commands import results, until
from tests.support.drawings import heard, lessons, performance, taught
from tests.support.footage import film

pytestmark = [pytest.mark.usefixtures("kafka_jars"), pytest.mark.xdist_group("folder")]


def labels(library):
    return sorted({example.label for example in library.recordings.values()})


def stored_bytes(data):
    return b"".join(file.read_bytes() for file in data.rglob("*") if file.is_file() and file.stat().st_size < 10**7)


@asynccontextmanager
async def own_kafka(data):
    async with Target(data, "local", "kinestream").cluster(port=0) as cluster, Client(cluster.address) as client:
        yield client


async def knows(client, expected):
    return labels(await client.library()) == expected


async def test_what_is_taught_or_forgotten_on_one_runtime_is_so_on_the_other(data):
    engine = taught({"star": SHAPES["star"]}, data)
    clip_id = engine.teach("kick", film(["kick"]))
    clip = engine.library.clips[clip_id]
    footage = json.loads(clip.model_dump_json())["frames"][5][900:1000].encode()

    async with own_kafka(data) as client:
        assert await knows(client, ["kick", "star"])
        await client.forget("star")
        for labelled in lessons({"check": SHAPES["check"]}):
            await client.teach(*labelled)
        assert heard(engine, performance(["star", "check"])) == ["check"]
        await asyncio.to_thread(engine.teach, *lessons({"circle": SHAPES["circle"]})[0])
        await until(lambda: knows(client, ["check", "circle", "kick"]))
    assert not (data / "kafka").stat().st_mode & 0o077
    assert footage in stored_bytes(data / "kafka")

    results("library", "forget", "kick")
    results("library", "forget", "circle", "--broker", "local")
    assert footage not in stored_bytes(data)
    async with own_kafka(data) as client:
        assert await knows(client, ["check"])
        await client.forget(await client.teach("kick", film(["kick"])))
        assert footage in stored_bytes(data / "kafka")
    assert footage not in stored_bytes(data)

    shutil.rmtree(data / "kafka")
    assert labels(Engine(data).library) == ["check"]


async def test_a_folder_that_has_two_libraries_loses_nothing(data):
    def examples(label):
        return [Library().make_example(*labelled)[1] for labelled in lessons({label: SHAPES[label]})]

    def putting(*entries):
        return Change({key_of(entry): entry for entry in entries})

    shared = putting(*examples("star"), *examples("check"))
    rules = [
        StreamRule(pattern="*", settings=StreamSettings(**s)) for s in ({"mirror": True, "aspect": 2}, {"aspect": 3})
    ]
    on_kafka = [shared, Change(remove=tuple(map(key_of, examples("star")))), putting(*examples("zigzag"), rules[1])]
    async with local_broker(DataFolder(data), port=0) as address, aclosing(KafkaBus(Cluster(address))) as bus:
        await bus.library()
        records = [record for parts, commit in map(change_records, on_kafka) for record in (*parts, commit)]
        await ensure_topics(Cluster(address, "north"))
        produce(Cluster(address), "kinestream.library", [{"key": key, "value": value} for key, value in records])
    for change in (shared, putting(*examples("circle"), rules[0])):
        SqliteLibrary(data / "library.sqlite").apply(change)

    merged = Engine(data).library
    assert labels(merged) == ["check", "circle", "zigzag"]
    assert merged.settings_for("any") == StreamSettings(mirror=True, aspect=3)
    assert [read_export(file) for file in data.glob("superseded-*.json")] == [rules[:1]]
    DataFolder(data, "north").library_file.write_text("Another prefix's library may be beyond repair.")
    async with own_kafka(data) as client:
        assert (await client.library()).entries == merged.entries
