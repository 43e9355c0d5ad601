"""The services as an orchestrator would run them, and how far their groups have got."""

import signal
import urllib.request
from collections import defaultdict
from contextlib import suppress
from threading import RLock

from confluent_kafka import Consumer, TopicPartition

from tests.faults.brokers import lasting_port, wait_until
from tests.faults.sensors import BRIDGE_FLAGS, SOURCE

INPUTS = {
    "bridge": None,
    "tracker": "frames",
    "detector": "frames",
    "matcher": "frames",
    "labeler": "trajectories",
    "encoder": "trajectories",
    "classifier": "spikes",
    "associator": "recognitions",
}  # each comes after those that write its input


class Fleet:
    """`launch` starts a command with a log file. A replica that exits by itself is counted, and started again."""

    def __init__(self, client, prefix, flags, stage_flags, launch, logs):
        self.exits = []
        self._prefix, self._launch, self._logs = prefix, launch, logs
        groups = {name: f"{prefix}.{name}" + (f".{SOURCE}" if name == "bridge" else "") for name in (*INPUTS, None)}
        self._watchers = {name: Consumer(client | {"group.id": group}) for name, group in groups.items()}  # never join
        self._flags, self._stage_flags = (*flags, "--prefix", prefix), stage_flags
        self.replicas, self._ports, self._changing = defaultdict(list), {}, RLock()

    def start(self, service):
        command = ("bridge", *BRIDGE_FLAGS) if service == "bridge" else ("run", service, *self._stage_flags)
        port = lasting_port()
        with self._changing:
            process = self._launch((*command, *self._flags, "--port", port), self._logs / f"{service}.log")
            self.replicas[service].append(process)
            self._ports[process] = port
        return process

    def stop(self, service, process, number=signal.SIGKILL):
        with self._changing:
            self.replicas[service].remove(process)
        process.send_signal(number)
        return process.wait(60)

    def close(self):
        for service, processes in self.replicas.items():
            for process in list(processes):
                self.stop(service, process)
        for watcher in self._watchers.values():
            watcher.close()

    def wait(self, condition, what):
        def mended():
            with self._changing:
                for service, process in [
                    (s, p) for s, own in self.replicas.items() for p in own if p.poll() is not None
                ]:
                    self.exits.append(service)
                    self.stop(service, process)
                    self.start(service)
            return condition()

        return wait_until(mended, f"{what}; see {self._logs}")

    def answer(self, service, page="readyz"):
        """Waits until all its replicas pass."""

        def passes(process):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with suppress(OSError), opener.open(f"http://127.0.0.1:{self._ports[process]}/{page}", timeout=5):
                return True
            return False

        self.wait(lambda: all(map(passes, list(self.replicas[service]))), f"the {service}'s {page}")

    def ends(self, topic):
        return self._ends(self._watchers[None], topic)

    def commits(self, service):
        tps = self._partitions(self._watchers[service], self._input(service))
        return {tp.partition: max(tp.offset, 0) for tp in self._watchers[service].committed(tps, timeout=2)}

    def input_ends(self, service):
        return self._ends(self._watchers[service], self._input(service))

    def moves_on(self, service):
        """Waits until it has committed more in every partition that has more."""
        (before,) = self.wait(lambda: [self.commits(service)], f"the {service}'s offsets")

        def moved():
            owed, now = [n for n, end in self.input_ends(service).items() if end > before[n]], self.commits(service)
            return owed and all(now[number] > before[number] for number in owed)

        self.wait(moved, f"the {service} to move on")

    def drains(self, service):
        def drained():
            ends, commits = self.input_ends(service), self.commits(service)
            return all(commits[number] >= end for number, end in ends.items())

        self.wait(drained, f"the {service} to drain")

    def _input(self, service):
        return f"{self._prefix}.{INPUTS[service]}" if INPUTS[service] else SOURCE

    def _partitions(self, watcher, topic):
        """Asking each time also tells the watcher of new leaders."""
        return [TopicPartition(topic, n) for n in watcher.list_topics(topic, timeout=2).topics[topic].partitions]

    def _ends(self, watcher, topic):
        return {p.partition: watcher.get_watermark_offsets(p, timeout=2)[1] for p in self._partitions(watcher, topic)}
