"""Watches the memory of `up` with no broker, while streams come and go and the library changes: soak.py [--minutes N]

It exits with 1 if the last quarter of the run took over 5% more memory than the quarter before.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from collections import Counter, deque
from itertools import count
from statistics import mean
from tempfile import TemporaryDirectory

import aiohttp
import numpy as np
from measuring import KINESTREAM, report, resident_mb, started

from kinestream.paths.samples import SHAPES, draw, perform

STREAMS = 200
MESSAGE_POINTS, POINT_HZ = 30, 60
TEACH_EVERY_S, KEPT_EXAMPLES = 2.0, 20
SAMPLE_EVERY_S, REPORTED_SAMPLES = 5.0, 24
ALLOWED_GROWTH = 1.05
RANDOM = np.random.default_rng(19)


async def call(http, method, route, body=None):
    async with http.request(method, f"/v1/{route}", json=body) as response:
        response.raise_for_status()
        return await response.json()


async def teach(http, label, corners):
    path = draw(corners, RANDOM)
    body = {"label": label, "t": path.t.tolist(), "x": path.x.tolist(), "y": path.y.tolist()}
    return (await call(http, "POST", "examples", body))["example"]["id"]


async def keep_sending(http, slot, totals):
    """Each stream draws five gestures at their real pace and goes. Half end their run, and half fall silent."""
    await asyncio.sleep(10 * slot / STREAMS)
    for number in count():
        path = perform([draw(SHAPES[label], RANDOM) for label in RANDOM.permutation(list(SHAPES))], RANDOM)
        for points in path.messages(MESSAGE_POINTS, end=number % 2 == 0):
            await call(http, "POST", f"streams/hand-{slot}-{number}/points", points.model_dump(exclude_defaults=True))
            totals["points"] += len(points.x)
            await asyncio.sleep(MESSAGE_POINTS / POINT_HZ)
        totals["streams"] += 1


async def keep_teaching(http, totals):
    """Each round adds an example and a fact, and removes the oldest of each."""
    taught = deque()
    for number in count():
        taught.append(await teach(http, f"shape {number % 7}", np.random.default_rng(number % 7).random((6, 2))))
        await call(http, "POST", "facts", {"object": f"thing {number:06}", "action": "star"})
        if len(taught) > KEPT_EXAMPLES:
            await call(http, "DELETE", f"examples/{taught.popleft()}")
            await call(http, "DELETE", f"facts/{(await call(http, 'GET', 'facts'))[0]['id']}")
        totals["examples taught"] += 1
        await asyncio.sleep(TEACH_EVERY_S)


async def keep_listening(http, totals):
    async with http.get("/v1/events", timeout=aiohttp.ClientTimeout()) as response:
        async for line in response.content:
            totals["events"] += line.startswith(b"data:")


async def soak(process, url, minutes):
    totals, samples = Counter(), []
    async with aiohttp.ClientSession(url) as http, asyncio.TaskGroup() as group:
        for label, corners in [*SHAPES.items()] * 3:
            await teach(http, label, corners)
        senders = (keep_sending(http, slot, totals) for slot in range(STREAMS))
        tasks = [*map(group.create_task, (keep_teaching(http, totals), keep_listening(http, totals), *senders))]
        began = time.monotonic()
        while (elapsed_s := time.monotonic() - began) < 60 * minutes:
            samples.append(resident_mb(process))
            if len(samples) % REPORTED_SAMPLES == 1:
                report(f"after {elapsed_s / 60:.0f} minutes", f"{samples[-1]:.0f} MB; {dict(totals)}")
            await asyncio.sleep(SAMPLE_EVERY_S)
        for task in tasks:
            task.cancel()
    report("in all", dict(totals))
    return [mean(quarter.tolist()) for quarter in np.array_split(samples, 4)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=40)
    minutes = parser.parse_args().minutes
    with (
        TemporaryDirectory() as folder,
        started(*KINESTREAM, "up", "--data", folder, "--port", 0, stdout=subprocess.PIPE) as process,
    ):
        quarters = asyncio.run(soak(process, json.loads(process.stdout.readline())["url"], minutes))
    report("mean memory in each quarter of the run", ", ".join(f"{mb:.0f} MB" for mb in quarters))
    sys.exit(quarters[3] > ALLOWED_GROWTH * quarters[2])


if __name__ == "__main__":
    main()
