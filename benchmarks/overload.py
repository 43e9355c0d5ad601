"""Memory and fairness under more than the services can take, and a file of ten million points. Linux only."""

import asyncio
import json
import os
import subprocess
import time
from contextlib import aclosing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from measuring import KINESTREAM, kafka, peak_mb, report
from systems import System

from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream_schemas.topics import MOVEMENTS

RANDOM = np.random.default_rng(13)
LAP = perform([draw(corners, RANDOM) for corners in SHAPES.values()], RANDOM)
EXAMPLES = [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(3)]


def crowds(broker):
    """Each stream sends ten points and is never heard again."""
    message = next(LAP[70:80].messages(end=False)).model_dump_json()
    for streams in (1000, 100_000, 400_000, 800_000):
        system = System(broker, EXAMPLES)
        system.send([(f"visitor-{number}", message) for number in range(streams)])
        with system.service("encoder") as encoder:
            system.wait_until_read("encoder")
            report(f"encoder, a backlog of {streams:,} streams", f"{peak_mb(encoder):.0f} MB at most")


def flood(broker):
    async def calm_delays(count=40):
        delays = []
        async with aclosing(KafkaBus(Cluster(broker, system.prefix))) as bus:
            async with aclosing(bus.read(MOVEMENTS, {1: (await bus.offset_range(MOVEMENTS)).ends[1]})) as answers:
                for t in range(count):
                    began = time.perf_counter()
                    system.producer.produce(topic, json.dumps({"t": t, "x": t, "y": 0}), "calm", partition=1)
                    system.producer.flush()
                    await anext(answers)
                    delays.append(1000 * (time.perf_counter() - began))
            assert (await bus.offset_range(MOVEMENTS)).ends[0] < records, "the flood was over too soon"
        return delays[1:]  # the first waited for the service to start

    system, records = System(broker, EXAMPLES), 3_000_000
    topic = f"{system.prefix}.trajectories"
    for t in range(records):
        system.producer.produce(topic, b'{"t": %d, "x": 1, "y": 1}' % t, "flood", partition=0)
    system.producer.flush()
    with system.service("labeler") as labeler:
        delays = asyncio.run(calm_delays())
        report("labeler, a stream beside a flood", f"{median(delays):.0f} ms; the slowest, {max(delays):.0f}")
        system.wait_until_read("labeler")
        report(f"labeler, that backlog of {records:,} records", f"{peak_mb(labeler):.0f} MB at most")


def files(broker, folder):
    place = System(broker, EXAMPLES).place
    for points in (1_000_000, 10_000_000):
        with (file := folder / "long.csv").open("w") as text:
            text.write("t,x,y\n")
            cells = [f",{x:.4f},{y:.4f}\n" for x, y in zip(LAP.x, LAP.y, strict=True)]
            text.writelines(f"{number / 60:.4f}{cells[number % len(cells)]}" for number in range(points))
        for command in (["label"], ["recognize"], ["publish", "--fast"]):
            began = time.perf_counter()
            process = subprocess.Popen(
                [*KINESTREAM, *command, file, *place], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            report(
                f"kinestream {command[0]}, {points:,} points",
                f"{time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1e3:.0f} MB",
            )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, kafka() as address:
        files(address, Path(scratch))
        flood(address)
        crowds(address)
