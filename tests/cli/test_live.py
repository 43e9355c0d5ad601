"""The main job, as a user does it."""

import asyncio
import json
import signal
import socket
import subprocess

import pytest
from confluent_kafka import Consumer, Producer

from kinestream.demo import run as demo
from kinestream.launcher.supervisor import Supervisor
from kinestream.paths.samples import SHAPES
from tests.support import commands
from tests.support.commands import PATIENCE_S, complaint, results, serving, until
from tests.support.drawings import performance, write_csv, write_lessons


def offline(events):
    return [{name: value for name, value in event.items() if name != "received"} for event in events]


@pytest.mark.usefixtures("kafka_jars")
@pytest.mark.xdist_group("console")  # it has a broker of its own, so it need not wait for the shared one
async def test_up_teach_publish_with_another_client_stop_and_start_again(tmp_path):
    first_examples = write_lessons(tmp_path / "first.csv", {"circle": SHAPES["circle"]})
    path, hand = performance(list(SHAPES)), tmp_path / "hand.csv"
    write_csv(hand, [((), path)], "t,x,y")
    results("teach", first_examples)

    with commands.started("up", "--broker", "local", "--port", 0) as up:
        ready = json.loads(up.stdout.readline())
        assert ready["examples"] == 3  # what the folder knew came along
        assert "already running" in complaint("up")
        (taught,) = results("teach", write_lessons(tmp_path / "all.csv"))
        assert ready["broker"] in taught["where"]
        await serving(ready["url"], taught["library"])

        producer = Producer({"bootstrap.servers": ready["broker"], "compression.type": "zstd"})
        for t, x, y in zip(path.t, path.x, path.y, strict=True):
            producer.produce("kinestream.trajectories", json.dumps({"t": t, "x": x, "y": y}), "hand")
        producer.flush()
        consumer = Consumer({"bootstrap.servers": ready["broker"], "group.id": "me", "auto.offset.reset": "earliest"})
        consumer.subscribe(["kinestream.recognitions"])
        live = [json.loads(record.value()) for record in consumer.consume(5, PATIENCE_S)]
        consumer.close()
        assert [event["label"] for event in live] == list(SHAPES)
        assert offline(live) == results("recognize", hand)

        results("publish", hand, "--stream", "again", "--fast")
        tailed = results("tail", "--from-start", "--stream", "again", "--count", 5)
        assert offline(tailed) == results("recognize", hand, "--stream", "again")

        children = subprocess.check_output(["pgrep", "-P", str(up.pid)]).split()
        up.send_signal(signal.SIGINT)
        assert (up.wait(PATIENCE_S), len(children)) == (0, 8)
        assert subprocess.run(["ps", "-p", b",".join(children)], capture_output=True).returncode == 1
    host, port = ready["broker"].split(":")
    with socket.socket() as probe:
        assert probe.connect_ex((host, int(port))) != 0

    assert "is not running" in complaint("publish", hand)
    assert len(results("library", "list")) == 15  # the folder has them, with Kafka stopped


async def test_the_demo_on_a_broker_leaves_no_topics(broker, tmp_path, monkeypatch):
    def own_topics():
        topics = Producer({"bootstrap.servers": broker}).list_topics(timeout=PATIENCE_S).topics
        return [topic for topic in topics if "demo" in topic]

    monkeypatch.setattr(demo, "supervisor", lambda *_: Supervisor(None, services=[]))  # the test above runs those
    async with demo._scratch_system(tmp_path, broker, examples=[]) as (bus, _):
        assert ([fact.object for fact in (await bus.library()).facts.values()], len(own_topics())) == (["cup"], 8)
    await until(lambda: asyncio.to_thread(lambda: not own_topics()))


def test_publish_applies_its_flags_and_ends_the_run(broker, tmp_path):
    (tmp_path / "tag.csv").write_text("t,x,y\n0,0,0\n300,0,1\n600,,\n")
    connection = "--broker", broker, "--prefix", "paced"
    results("publish", tmp_path / "tag.csv", "--time-unit", "ms", "--y-down", *connection)
    sent = []
    with commands.started("tail", "trajectories", "--from-start", *connection) as tail:
        while not sent or not sent[-1]["end"]:
            sent.append(json.loads(tail.stdout.readline()))
    assert [(t, y) for m in sent for t, y in zip(m["t"], m["y"], strict=True)] == [(0, 0), (0.3, -1), (0.6, None)]
