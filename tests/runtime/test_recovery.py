"""What a service on Kafka does about lost records, deadly ones, floods and stalls."""

import asyncio
import json
import time
from contextlib import aclosing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from kinestream.vision.pictures import encode_jpeg
from kinestream_schemas.topics import DEAD_LETTERS, MOVEMENTS, TRAJECTORIES
from tests.support.clusters import QUICK_TO_NOTICE, committed_everything, made_again, produce, stopped, unread
from tests.support.commands import PATIENCE_S, get, metric, receive, until
from tests.support.props import WALL


def walk(cluster, times, key="tag", partition=0):
    messages = ({"value": {"t": t, "x": t, "y": 0}, "key": key, "partition": partition} for t in times)
    produce(cluster, f"{cluster.prefix}.trajectories", messages)


async def values(listener, count):
    return [json.loads(record.value) for record in await receive(listener, count)]


def on_each_batch(code):
    """A prelude that runs this in the labeler, with `batch`."""
    return f"""
import os, time
from kinestream.stages.labeler.stage import Labeler
process = Labeler.process
def changed(self, batch):
    {code}
    return process(self, batch)
Labeler.process = changed
"""


async def test_records_that_expired_unread_are_one_dead_letter_for_their_range(cluster, bus, start):
    assert await stopped(await start("labeler")) == 0  # it has read nothing, and yet it has a place
    walk(cluster, range(10))
    walk(cluster, range(3), "gone", partition=1)
    admin, topic = AdminClient({"bootstrap.servers": cluster.address}), f"{cluster.prefix}.trajectories"
    for deletion in admin.delete_records([TopicPartition(topic, 0, 7), TopicPartition(topic, 1, 3)]).values():
        deletion.result()
    async with aclosing(await bus.listen(DEAD_LETTERS)) as dead_letters, aclosing(await bus.listen(MOVEMENTS)) as moves:
        labeler = await start("labeler")
        ranges = {
            (letter["partition"], letter["offset"], letter["last_offset"]) for letter in await values(dead_letters, 2)
        }
        assert ranges == {(0, 0, 6), (1, 0, 2)}
        assert [movement["t"] for movement in await values(moves, 3)] == [[7], [8], [9]]
    await committed_everything(cluster, "labeler", "trajectories")
    assert await metric(labeler.url, "kinestream_expired_total", "labeler") == 10


@pytest.mark.parametrize("partitions", [8])
async def test_a_topic_that_is_made_again_under_a_running_service_is_read_from_its_start(cluster, bus, start):
    async with aclosing(await bus.listen(MOVEMENTS)) as moves:
        await start("labeler")
        walk(cluster, range(50))
        await values(moves, 50)
        await made_again(cluster, bus, TRAJECTORIES)
        walk(cluster, [50, 51])
        assert [(m["t"], m["labels"]) for m in await values(moves, 2)] == [([50], ["R"]), ([51], ["R"])]


async def test_a_record_that_kills_the_process_every_time_is_passed_over_alone(cluster, bus, spawn):
    prelude = QUICK_TO_NOTICE + on_each_batch("any(item.value.t == [13] for item in batch) and os._exit(9)")
    walk(cluster, range(20))
    async with aclosing(await bus.listen(DEAD_LETTERS)) as dead_letters, aclosing(await bus.listen(MOVEMENTS)) as moves:
        for _ in range(4):
            assert await asyncio.to_thread(spawn("run", "labeler", prelude=prelude).wait, PATIENCE_S) == 9
        spawn("run", "labeler", prelude=prelude)
        (letter,) = await values(dead_letters, 1)
        assert (letter["offset"], letter["stream"], "died or hung" in letter["reason"]) == (13, "tag", True)
        assert [movement["t"][0] for movement in await values(moves, 19)] == [t for t in range(20) if t != 13]


async def test_a_flood_does_not_hold_up_other_partitions_and_sigterm_commits_what_was_done(cluster, bus, start):
    walk(cluster, range(40_000), "flood")
    async with aclosing(await bus.listen(MOVEMENTS)) as moves:
        labeler = await start("labeler", prelude=on_each_batch("time.sleep(0.5)"))  # so the flood would take 100 s
        await receive(moves, 1)
        walk(cluster, [0], "calm", partition=1)
        await receive(moves, 1, b"calm")
    assert await metric(labeler.url, "kinestream_lag_records", "labeler") > 36_000
    assert await stopped(labeler) == 0
    assert unread(cluster, "labeler", "trajectories") == 40_001 - sum((await bus.offset_range(MOVEMENTS)).ends.values())


async def test_health_fails_when_there_is_lag_and_no_progress(cluster, start):
    prelude = """
from kinestream import tasks
from kinestream.monitoring import status
from kinestream.runtime.kafka.service import KafkaService
status.STALL_S, KafkaService._work = 1.5, lambda _: tasks.forever()
"""
    labeler = await start("labeler", prelude=prelude)

    def answers(status):
        async def check():
            return (await get(f"{labeler.url}/healthz"))[0] == status

        return check

    await until(answers(200))
    walk(cluster, [0])
    await until(answers(503))


async def test_max_lag_skips_and_counts_old_frames_and_by_default_none_is_skipped(cluster, start):
    image, now_ms = encode_jpeg(WALL[:32, :32]), int(1000 * time.time())
    ages_s = [600] * 500 + [0] * 5
    frames = [{"value": image, "key": "cam", "timestamp": now_ms - 1000 * age_s} for age_s in ages_s]
    produce(cluster, f"{cluster.prefix}.frames", frames)
    replicas = {"tracker": await start("tracker", "--max-lag", 300), "matcher": await start("matcher")}
    counts = {}
    for service, process in replicas.items():
        await committed_everything(cluster, service, "frames")
        counts[service] = [
            await metric(process.url, f"kinestream_{n}_total", service) for n in ("skipped", "records_in")
        ]
    assert counts["matcher"] == [0, 505]
    assert (sum(counts["tracker"]), 300 < counts["tracker"][0] <= 500) == (505, True)


async def test_a_restore_that_outlasts_the_group_s_session_finishes(cluster, bus, start):
    prelude = """
import asyncio
from kinestream.runtime.kafka.snapshots import Snapshots
Snapshots.restore = lambda *_: asyncio.sleep(2.5)
"""
    await start("labeler", prelude=QUICK_TO_NOTICE + prelude)
    walk(cluster, [0])
    await committed_everything(cluster, "labeler", "trajectories")
