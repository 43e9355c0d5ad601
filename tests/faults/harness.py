"""The whole chain on real Kafka, under faults. Each fault returns once the system has moved on."""

import asyncio
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from kinestream import Engine
from kinestream.paths.samples import SHAPES
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream_schemas.topics import STATE_CONFIG
from tests.faults.fleet import INPUTS, Fleet
from tests.faults.judging import Judge
from tests.faults.sensors import SOURCE, Sensors
from tests.support.drawings import lessons
from tests.support.footage import MODELS, action_engine, lend_model

PREFIX, PARTITIONS = "faults", 4
SERVICES = list(INPUTS)
EAGER = {"min.compaction.lag.ms": "0", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
USUAL = STATE_CONFIG | {"min.cleanable.dirty.ratio": "0.5"}


class Harness:
    def __init__(self, brokers, folder, launch, flags, saliency, **pace):
        self.faults, self.takeovers = Counter(), defaultdict(list)
        self._brokers = brokers
        self._engine = Engine(action_engine().library, saliency=saliency, cache=MODELS)
        self.sensors = Sensors(brokers.client(), PREFIX, **pace)
        self.fleet = Fleet(
            brokers.client(), PREFIX, (*flags, "--data", folder), ("--saliency", saliency), launch, folder
        )
        lend_model(folder, PREFIX)

    def __enter__(self):
        for example in lessons(SHAPES):
            self._engine.teach(*example)
        self._engine.add_fact("cup", color="white", shape="rectangle", action="star")
        self._engine.add_fact("ball", action="kick")
        asyncio.run(self._store_library())
        self._brokers.admin.create_topics([NewTopic(SOURCE, 3, len(self._brokers.nodes))])[SOURCE].result()
        self.sensors.start()
        return self

    def __exit__(self, *_):
        self.fleet.close()

    def start(self, contested=()):
        """The `contested` begin on a backlog with a replica that is killed the moment that it has its partitions."""

        def start(service):
            first = self.fleet.start(service)
            if service in contested:
                self.fleet.answer(service)
                self.fleet.start(service)
                self.fleet.stop(service, first)
                self.faults["rebalance before the first commit"] += 1
            self.fleet.moves_on(service)

        self.each(start, SERVICES)

    def each(self, fault, services):
        """At the same time."""
        with ThreadPoolExecutor(len(services)) as pool:
            list(pool.map(fault, services))

    def kill(self, service):
        self.fleet.stop(service, self.fleet.replicas[service][0])
        self.fleet.start(service)
        self._recover("kill -9", service)

    def hand_over(self, service):
        old = self._join(service)
        self.fleet.stop(service, old, signal.SIGTERM)
        self._recover("a replica joins and one leaves", service)

    def freeze(self, service):
        """It wakes with records in hand after its group has dropped it, and goes once it has joined again."""
        old = self._join(service)
        old.send_signal(signal.SIGSTOP)
        self._recover("a replica freezes", service)
        old.send_signal(signal.SIGCONT)
        self.fleet.answer(service)
        self.fleet.moves_on(service)
        self.fleet.stop(service, old, signal.SIGTERM)

    def lose_leader(self, node):
        self._brokers.kill(node)
        self._recover("one broker of three is killed", *SERVICES)
        self._brokers.start(node)

    def outage(self, restarted=()):
        """Every broker is killed. The `restarted` are killed too, and start while there is none."""
        self._brokers.kill(*self._brokers.nodes)
        for service in restarted:
            self.fleet.stop(service, self.fleet.replicas[service][0])
            self.fleet.start(service)
            self.fleet.answer(service, "healthz")
            self.faults["a service starts with no broker"] += 1
        self._brokers.start(*self._brokers.nodes)
        self._recover("every broker is killed, from their return", *SERVICES)

    def compact(self, services):
        """Waits until the cleaner has removed records of the library, and of these services' states."""
        topics = [f"{PREFIX}.library", *(f"{PREFIX}.state.{service}" for service in services)]
        self._configure(topics, EAGER)
        producer = Producer(self._brokers.client())

        def compacted(topic):
            producer.produce(topics[0], None, "nobody's")  # only a closed segment is cleaned
            producer.flush(5)
            return self._first_offset_is_gone(topic)

        for topic in topics:
            self.fleet.wait(lambda topic=topic: compacted(topic), f"compaction of {topic}")
        self._configure(topics, USUAL)
        self.faults["compaction"] += 1

    def verdict(self):
        """The expected events by kind, and a tally for each topic."""
        self.sensors.finish()
        judge = Judge(self._engine, self.sensors)
        for service in SERVICES:
            self.fleet.drains(service)
        return judge.kinds, judge.read(self._brokers.client(), PREFIX, self.fleet.ends)

    def _join(self, service):
        old = self.fleet.replicas[service][0]
        self.fleet.start(service)
        self.fleet.answer(service)
        self.fleet.moves_on(service)
        return old

    def _recover(self, fault, *services):
        began = time.monotonic()
        self.each(self.fleet.moves_on, services)
        self.faults[fault] += 1
        self.takeovers[fault].append((time.monotonic() - began, services[0] if len(services) == 1 else "all"))

    async def _store_library(self):
        """With a first entry that is then removed, for compaction to clean."""
        library = self._engine.library
        async with aclosing(KafkaBus(Cluster(self._brokers.address(), PREFIX, PARTITIONS))) as bus:
            await bus.apply(library.plan_add([library.make_example("mistake", lessons(SHAPES)[0][1])[1]]))
            await bus.apply((await bus.library()).plan_forget("mistake"))
            await bus.apply((await bus.library()).plan_add(library.entries.values()))

    def _configure(self, topics, settings):
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET) for key, value in settings.items()
        ]
        resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in topics]
        for change in self._brokers.admin.incremental_alter_configs(resources).values():
            change.result()

    def _first_offset_is_gone(self, topic):
        ends = self.fleet.ends(topic)
        consumer = Consumer(self._brokers.client(**{"group.id": "peek", "enable.auto.commit": False}))
        consumer.assign([TopicPartition(topic, max(ends, key=ends.get), 0)])
        record = consumer.poll(5)
        consumer.close()
        return record is not None and not record.error() and record.offset() > 0  # A tombstone is falsy.
