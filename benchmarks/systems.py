"""One prefix on a broker, fed and watched through librdkafka."""

import asyncio
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from math import inf
from urllib.request import urlopen
from uuid import uuid4

from confluent_kafka import Consumer, Producer, TopicPartition
from measuring import HERE, KINESTREAM, PEERS_PYTHON, cpu_s, started

from kinestream import Client

PARTITIONS, PATIENCE_S = 8, 300


def values(path, size):
    """A recording as a sensor would write it, `size` points in each message."""
    columns = ({name: getattr(points, name) for name in "txy"} for points in path.messages(size))
    return [json.dumps({name: c if size > 1 else c[0] for name, c in fields.items()}) for fields in columns]


def in_turn(scripts, streams):
    """Keys and values. The streams share the scripts, and each sends a message before any sends its next."""
    keys = [str(stream) for stream in range(streams)]
    return [(key, now[i % len(now)]) for now in zip(*scripts, strict=False) for i, key in enumerate(keys)]


class System:
    def __init__(self, broker, lessons):
        self.broker, self.prefix = broker, uuid4().hex[:8]
        self.place = "--broker", broker, "--prefix", self.prefix
        self.producer = Producer({"bootstrap.servers": broker, "queue.buffering.max.messages": 0, "log_level": 0})
        asyncio.run(self._teach(lessons))

    def service(self, name, *flags):
        return started(*KINESTREAM, "run", name, *self.place, *flags)

    def peer(self, module, *arguments):
        environment = os.environ | {"BROKER": self.broker, "PREFIX": self.prefix}
        return started(PEERS_PYTHON, "-m", f"peers.{module}", *arguments, env=environment, cwd=HERE)

    def send(self, messages, rate=inf, topic="trajectories"):
        began, sent, topic = time.monotonic(), 0, f"{self.prefix}.{topic}"
        while sent < len(messages):
            due = int(min(rate * (time.monotonic() - began + 1e-9), len(messages)))
            for key, value in messages[sent:due]:
                self.producer.produce(topic, value, key)
            sent = due
            time.sleep(0.001)
        assert not self.producer.flush(PATIENCE_S)

    def show(self, images, first, fps):
        """Frames of one camera, numbered from `first`. Returns how many."""
        for number, image in enumerate(images, first):
            self.producer.produce(f"{self.prefix}.frames", image, "camera", headers={"t": str(number / fps)})
        assert not self.producer.flush(PATIENCE_S)
        return len(images)

    def backlog(self, workers, messages, done):
        """The CPU-seconds that the workers spend on messages that piled up while they were stopped."""
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        before = sum(map(cpu_s, workers))
        self.send(messages)
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        done()
        return sum(map(cpu_s, workers)) - before

    def steady(self, workers, messages, rate, topic, wanted):
        """The topic's new records, each with the time of its arrival, and the CPU-seconds that the workers spend."""
        with ThreadPoolExecutor() as pool:
            arrivals = pool.submit(self.read, topic, wanted, self.ends(topic))
            time.sleep(0.5)  # for the reader to connect
            before = sum(map(cpu_s, workers))
            self.send(messages, rate)
            return arrivals.result(), sum(map(cpu_s, workers)) - before

    def ends(self, topic):
        with self._consumer() as consumer:
            return [consumer.get_watermark_offsets(place)[1] for place in self._places(topic)]

    def wait_for(self, topic, records):
        with self._consumer() as consumer:
            until(lambda: sum(consumer.get_watermark_offsets(at)[1] for at in self._places(topic)) >= records)

    def wait_until_read(self, group, topic="trajectories"):
        ends, places = self.ends(topic), self._places(topic)
        with self._consumer(f"{self.prefix}.{group}") as consumer:
            until(lambda: all(max(at.offset, 0) >= ends[at.partition] for at in consumer.committed(places)))

    def read(self, topic, wanted, starts=(0,) * PARTITIONS):
        """Pairs of a time of arrival and a record."""
        found, deadline = [], time.monotonic() + PATIENCE_S
        with self._consumer() as consumer:
            consumer.assign([TopicPartition(f"{self.prefix}.{topic}", *place) for place in enumerate(starts)])
            while len(found) < wanted:
                assert time.monotonic() < deadline, f"{len(found):,} of {wanted:,} records on {topic}"
                if (first := consumer.poll(1)) is not None:
                    records, now = [first, *consumer.consume(10_000, 0)], time.time()
                    found += [(now, record) for record in records]
        return found

    def _places(self, topic):
        return [TopicPartition(f"{self.prefix}.{topic}", number) for number in range(PARTITIONS)]

    def _consumer(self, group="watcher"):
        settings = {"bootstrap.servers": self.broker, "group.id": group, "enable.auto.commit": False, "log_level": 0}
        return closing(Consumer(settings | {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}))

    async def _teach(self, lessons):
        async with Client(self.broker, self.prefix) as client:
            for lesson in lessons:
                await client.teach(*lesson)


def page(port, name):
    """None while it is not there, or not ready."""
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/{name}") as answer:
        return answer.read().decode()


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
