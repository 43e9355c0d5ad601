"""Times each interface on drawn input, beside a peer where there is one. Run it with `make bench`. Linux only."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from dtaidistance import dtw_ndim
from measuring import KINESTREAM, cpu_s, report, seconds, started, teach

from kinestream import Client, Engine
from kinestream.paths.samples import draw, perform
from kinestream.runtime.processes import free_port

RANDOM = np.random.default_rng(11)
SHAPES = {f"shape {number}": RANDOM.random((5, 2)) for number in range(16)}
LESSONS = [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(3)]


def performance(gestures):
    return perform([draw(SHAPES[f"shape {number % 16}"], RANDOM) for number in range(gestures)], RANDOM)


def taught(folder=None):
    engine = Engine(folder)
    for lesson in LESSONS:
        engine.teach(*lesson)
    return engine


def python():
    def outline(path):
        points = np.column_stack([path.x, path.y])
        along = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T))]
        points = np.column_stack([np.interp(np.linspace(0, along[-1], 32), along, axis) for axis in points.T])
        return (points - points.mean(axis=0)) / points.std()

    def nearest(path):
        series = np.concatenate([outline(path)[None], templates])
        distances = dtw_ndim.distance_matrix_fast(
            series, window=5, block=((0, 1), (1, 49)), compact=True, parallel=False
        )
        return LESSONS[np.argmin(distances)][0]

    engine, templates = taught(), np.array([outline(path) for _, path in LESSONS])
    attempts = [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(30)]
    report("teach and fit 16 labels of 3 examples", f"{seconds(lambda: taught().classify(attempts[0][1])):.2f} s")
    for name, best in (("Engine.classify", lambda path: engine.classify(path)[0].label), ("dtaidistance", nearest)):
        right = np.mean([best(path) == label for label, path in attempts])
        each = seconds(lambda best=best: [best(path) for _, path in attempts]) / len(attempts)
        report(f"{name}, 48 examples", f"{1e6 * each:.0f} µs, {right:.0%} right")
    for path in (performance(10), performance(1000)):
        for method in (engine.recognize, engine.label):
            each = seconds(lambda: method(path)) / len(path)  # noqa: B023
            report(f"Engine.{method.__name__}, {len(path):,} points", f"{1e6 * each:.1f} µs a point")


def commands(scratch):
    def timed(*arguments):
        command = [*KINESTREAM, *map(str, arguments)]
        environment = os.environ | {"KINESTREAM_DATA": str(scratch / "data")}
        return f"{seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=environment)):.2f} s"

    taught(scratch / "data")
    report("kinestream --help", timed("--help"))
    report("kinestream demo", timed("demo"))
    for path in (performance(10), performance(1000)):
        np.savetxt(file := scratch / "path.csv", np.c_[path.t, path.x, path.y], "%.5f", ",", header="t,x,y")
        for name in ("label", "recognize"):
            report(f"kinestream {name}, {len(path):,} points", timed(name, file))


class System:
    """A prefix with the lessons taught, fed and watched through librdkafka."""

    def __init__(self, broker, prefix):
        asyncio.run(teach(broker, prefix, LESSONS))
        self.broker, self.prefix = broker, prefix
        self.producer = Producer(
            {"bootstrap.servers": broker, "queue.buffering.max.messages": 2_000_000, "log_level": 0}
        )
        self.consumer = Consumer({"bootstrap.servers": broker, "group.id": prefix, "log_level": 0})

    def service(self, name, port=0):
        return started(*KINESTREAM, "run", name, "--broker", self.broker, "--prefix", self.prefix, "--port", port)

    async def time_to_learn(self, port):
        """From the call that teaches one more example until the classifier serves it."""

        async def served():
            version = (await client.library()).version
            while True:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/readyz") as page:
                    if json.load(page)["classifier"]["library"] == version:
                        return time.perf_counter()
                await asyncio.sleep(0.02)

        async with Client(self.broker, self.prefix) as client:
            began = await served()
            await client.teach("shape 0", draw(SHAPES["shape 0"], RANDOM))
            return await served() - began

    def feed(self, path, streams, size):
        for points in path.messages(size):
            fields = {name: column if size > 1 else column[0] for name in "txy" if (column := getattr(points, name))}
            value = json.dumps(fields)
            for stream in streams:
                self.producer.produce(f"{self.prefix}.trajectories", value, str(stream))
        self.producer.flush()

    def wait_for(self, topic, count):
        places = [TopicPartition(f"{self.prefix}.{topic}", number) for number in range(8)]
        deadline = time.monotonic() + 300
        while (found := sum(self.consumer.get_watermark_offsets(place)[1] for place in places)) < count:
            assert time.monotonic() < deadline, f"{found} of {count} records on {topic}"
            time.sleep(0.1)
        assert found == count

    def cpu_for_backlog(self, workers, path, streams, size, topic, each):
        """CPU-seconds that warm workers spend on a backlog, in which each stream yields `each` records."""
        self.feed(path, ["warm-up"], size)
        self.wait_for(topic, each)
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)  # so that the input piles up
        before = sum(map(cpu_s, workers))
        self.feed(path, range(streams), size)
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        self.wait_for(topic, each * (streams + 1))
        return sum(map(cpu_s, workers)) - before


def kafka(scratch):
    with started(*KINESTREAM, "broker", "--data", scratch, "--port", 0, stdout=subprocess.PIPE) as process:
        broker = json.loads(process.stdout.readline())["broker"]
        for size, each in ((1, 300), (32, 60)):
            path = performance(20)[: size * each]
            for name in ("labeler", "bytewax"):
                system = System(broker, f"{name}-{size}")
                with system.service(name) if name == "labeler" else bytewax(system, scratch) as worker:
                    spent = system.cpu_for_backlog([worker], path, 1000, size, "movements", each)
                report(f"{name}, 1,000 streams, {size} a message", f"{1000 * each / spent:,.0f} messages a CPU-second")

        system, port = System(broker, "learning"), free_port()
        with system.service("classifier", port):
            report("Client.teach until it is served, 16 labels", f"{asyncio.run(system.time_to_learn(port)):.2f} s")

        path = performance(2)
        for size in (1, 32):
            system = System(broker, f"gestures-{size}")
            with system.service("encoder") as encoder, system.service("classifier") as classifier:
                spent = system.cpu_for_backlog([encoder, classifier], path, 1000, size, "recognitions", 2)
            work = f"encoder + classifier, 1,000 streams, {size} a message"
            report(work, f"{1000 * len(path) / spent:,.0f} points a CPU-second")


def bytewax(system, scratch):
    (recovery := scratch / system.prefix).mkdir()
    subprocess.run([sys.executable, "-m", "bytewax.recovery", recovery, "1"], check=True)
    environment = os.environ | {"BROKER": system.broker, "PREFIX": system.prefix}
    command = sys.executable, "-m", "bytewax.run", "bytewax_labeler", "-r", recovery, "-s", 1, "-b", 0
    return started(*command, env=environment, cwd=Path(__file__).parent)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        python()
        commands(Path(folder))
        kafka(Path(folder))
