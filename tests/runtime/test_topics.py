"""Topics that somebody else made or wrote to, and the library as the user's work."""

import asyncio
import json
from contextlib import aclosing
from pathlib import Path

import pytest
from aiokafka.admin import NewTopic

from kinestream import Client, KinestreamError, StreamSettings, Trajectory
from kinestream.library.entries import key_of
from kinestream.library.exports import read_export
from kinestream.library.library import Change, Library
from kinestream.paths.samples import SHAPES
from kinestream.records import frame_record
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.topics import check_settings, ensure_topics, existing_topics
from kinestream_schemas import Fact
from kinestream_schemas.frames import Frame
from kinestream_schemas.limits import MAX_BATCH_BYTES, MAX_FACTS, MAX_NAME_LENGTH, MAX_RECORD_BYTES
from kinestream_schemas.topics import FRAMES, LIBRARY, MOVEMENTS
from tests.support.clusters import produce
from tests.support.commands import PATIENCE_S, complaint, receive, results, run, until
from tests.support.drawings import lessons, write_lessons
from tests.support.forks import Forked

STORED = Path(__file__).parents[1] / "library" / "format-1"


def target_flags(cluster):
    return "--broker", cluster.address, "--prefix", cluster.prefix


async def make(cluster, topic, partitions=2, **settings):
    configs = {name.replace("_", "."): value for name, value in settings.items()}
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(f"{cluster.prefix}.{topic}", partitions, 1, topic_configs=configs)])

        async def is_there():
            return f"{cluster.prefix}.{topic}" in await existing_topics(admin)

        await until(is_there)


async def test_an_administrator_s_settings_that_would_lose_data_are_refused_with_the_remedy(cluster):
    for topic, settings, remedy in [
        ("trajectories", {"cleanup_policy": "compact"}, "cleanup.policy=delete"),
        ("frames", {"unclean_leader_election_enable": "true"}, "unclean.leader.election.enable=false"),
        ("spikes", {"max_message_bytes": "1000000"}, "max.message.bytes to 1002000"),
        ("state.encoder", {"cleanup_policy": "compact,delete"}, r"cleanup.policy=compact \(not compact,delete\)"),
        ("state.labeler", {"cleanup_policy": "compact"}, "min.compaction.lag.ms="),
    ]:
        await make(cluster, topic, **settings)
        with pytest.raises(KinestreamError, match=f"{topic} could lose data; set {remedy}"):
            await check_settings(cluster, [f"{cluster.prefix}.{topic}"])
    assert "could lose data" in complaint("run", "labeler", *target_flags(cluster))


async def test_the_largest_legal_record_fits_the_smallest_size_that_is_accepted(cluster):
    await make(cluster, "frames", max_message_bytes=str(MAX_BATCH_BYTES))
    await check_settings(cluster, [f"{cluster.prefix}.frames"])
    frame = Frame(image=bytes(MAX_RECORD_BYTES), t=-1.2345678901234567e-100, time_unit="ms", end=True)
    async with aclosing(KafkaBus(cluster)) as bus:
        await bus.send([frame_record("\U0001f4f7" * MAX_NAME_LENGTH + ":object", frame)] * 2)
        assert sum((await bus.offset_range(FRAMES)).ends.values()) == 2


async def test_a_library_topic_that_would_forget_can_be_read_but_not_taught(cluster):
    await make(cluster, "library", 1, cleanup_policy="delete")
    async with Client(cluster.address, cluster.prefix) as client:
        assert (await client.library()).entries == {}
        with pytest.raises(KinestreamError, match=r"cleanup\.policy=compact"):
            await client.teach(*lessons(SHAPES)[0])


async def test_topics_that_cannot_be_as_asked_are_explained(cluster):
    with pytest.raises(KinestreamError, match=r"(?i)cannot create the topic .*replication.*An administrator can"):
        await ensure_topics(Cluster(cluster.address, cluster.prefix, replicas=3))
    await make(cluster, "library", 2, cleanup_policy="compact")
    with pytest.raises(KinestreamError, match="make it again with one"):
        await ensure_topics(cluster)


async def test_every_codec_is_read(cluster, bus, start):
    codecs = "gzip", "snappy", "lz4", "zstd"
    async with aclosing(await bus.listen(MOVEMENTS)) as listener:
        for codec in codecs:
            message = {"value": {"t": [0] * 500, "x": [0] * 500, "y": [0] * 500}, "key": codec}
            produce(cluster, f"{cluster.prefix}.trajectories", [message], **{"compression.type": codec})
        await start("labeler")
        assert {json.loads(record.value)["stream"] for record in await receive(listener, 4)} == set(codecs)


async def test_a_snapshot_of_another_format_stops_the_service_and_one_that_is_none_is_skipped(cluster, start):
    states = f"{cluster.prefix}.state.labeler"
    await ensure_topics(cluster, {states: f"{cluster.prefix}.trajectories"})
    produce(cluster, states, [{"value": value, "key": "a"} for value in (b"\xff", [], {"format": 1, "stream": 7})])
    (await start("labeler")).terminate()
    produce(cluster, states, [{"value": {"format": 3}, "key": "a"}])
    done = await asyncio.to_thread(run, "run", "labeler", *target_flags(cluster))
    assert (done.returncode, "in format 3, and this release reads format 2" in done.stderr) == (1, True)


async def test_a_library_goes_from_a_folder_to_kafka_and_back_whole(cluster, bus, tmp_path):
    for stored in ("export", "clip", "facts", "label"):
        results("library", "import", STORED / f"{stored}.json")
    files = [tmp_path / f"{number}.json" for number in range(3)]
    results("library", "export", files[0])
    for where, source, copy in ((target_flags(cluster), *files[:2]), (("--data", tmp_path / "other"), *files[1:])):
        results("library", "import", source, *where)
        results("library", "export", copy, *where)
    assert files[0].read_bytes() == files[1].read_bytes() == files[2].read_bytes()
    assert len({entry.kind for entry in read_export(files[0])}) == 6


async def test_a_library_at_its_limits_is_imported_as_one_change(bus):
    facts = [Fact(object=f"thing {number}", action="throw") for number in range(MAX_FACTS)]
    lines = [Library().make_example("line", Trajectory(x=[0, number], y=[0, 1]))[1] for number in range(1000)]
    await bus.apply(Change({key_of(entry): entry for entry in (*facts, *lines)}))
    assert len((await bus.library()).entries) == MAX_FACTS + 1000


async def test_writers_at_once_lose_nothing(cluster, bus):
    async def write(own):
        async with Client(cluster.address, cluster.prefix) as client:
            for lesson in own:
                await client.teach(*lesson)
            await client.set_stream("a", StreamSettings(dead_zone=len(own)))

    await asyncio.gather(write(lessons(SHAPES)[:9]), write(lessons(SHAPES)[:2:-1]))
    library = await bus.library()
    assert (len(library.examples), library.settings_for("a").dead_zone in (9, 12)) == (15, True)


DIE = "import os, signal; die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\n"
BEFORE_ITS_COMMIT = {
    "kafka": """
from kinestream.transport.kafka.bus import KafkaBus
write = KafkaBus._write_library
async def once(self, records):
    await write(self, records)
    die()
KafkaBus._write_library = once
""",
    # With no cache, the changed pages are in the file by then, and only its journal can undo them.
    "folder": """
import sqlite3
connect = sqlite3.connect
def doomed(*arguments, **options):
    database = connect(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")
    database.set_trace_callback(lambda sql: sql == "COMMIT" and database.total_changes and die())
    return database
sqlite3.connect = doomed
""",
}


@pytest.mark.parametrize("store", BEFORE_ITS_COMMIT)
def test_a_writer_killed_in_mid_write_leaves_the_library_as_it_was(request, tmp_path, store):
    where = target_flags(request.getfixturevalue("cluster")) if store == "kafka" else ()
    results("teach", write_lessons(tmp_path / "star.csv", {"star": SHAPES["star"]}), *where)
    before, everything = results("library", "list", *where), write_lessons(tmp_path / "all.csv")
    assert Forked(("teach", everything, *where), prelude=DIE + BEFORE_ITS_COMMIT[store]).wait(PATIENCE_S) == -9
    assert results("library", "list", *where) == before
    assert results("teach", everything, *where)[0]["added"] == 15


async def test_a_newer_library_is_refused_by_name_and_left_untouched(cluster, bus, tmp_path):
    produce(cluster, f"{cluster.prefix}.library", [{"value": {"format": 2}, "key": "commit/1"}])
    assert "library format 2" in complaint("teach", write_lessons(tmp_path / "all.csv"), *target_flags(cluster))
    assert (await bus.offset_range(LIBRARY)).ends == {0: 1}
