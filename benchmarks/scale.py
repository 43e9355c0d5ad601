"""Teaches 200 drawn labels of 10 examples each, and measures accuracy, time, memory and relearning."""

import asyncio
import os
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from measuring import report, seconds

from kinestream import Client, Engine, LabelSettings
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options

RANDOM = np.random.default_rng(14)
CORNERS = {f"shape {number}": RANDOM.random((RANDOM.integers(4, 8), 2)) for number in range(200)}


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def offline():
    engine, probe = Engine(), draw(SHAPES["star"], RANDOM)
    engine.teach("star", probe)
    engine.recognize(probe)
    engine.set_label("star", LabelSettings(any_rotation=True, any_mirror=True, any_start=True))
    report(
        "fit one label that may turn, mirror and start anywhere", f"{seconds(lambda: engine.classify(probe), 1):.1f} s"
    )
    engine.forget("star")
    lessons = [(label, draw(corners, RANDOM)) for label, corners in CORNERS.items() for _ in range(10)]
    report("teach 2,000 examples", f"{seconds(lambda: [engine.teach(*labelled) for labelled in lessons], 1):.1f} s")
    report("fit them", f"{seconds(lambda: engine.recognize(probe), 1):.1f} s; the process's peak is {peak_mb():.0f} MB")
    report("review them", f"{seconds(engine.review, 1):.1f} s")
    attempts = [draw(corners, RANDOM) for corners in CORNERS.values()]
    named = [getattr(engine.best(attempt), "label", None) for attempt in attempts]
    report("new attempts accepted under their label", f"{np.mean(np.array(named) == list(CORNERS)):.1%}")
    show, events = perform(attempts, RANDOM), []
    spent = seconds(lambda: events.extend(engine.recognize(show)), 1)
    # Each attempt takes 1.2 s, after a rest of 1 s.
    right = sum(event.label == f"shape {int((event.start + event.end) / 2 / 2.2)}" for event in events)
    report("in one stream: right, and other events", f"{right} of 200, and {len(events) - right}")
    report("its cost", f"{1e6 * spent / len(show):.0f} µs a point")
    return engine.library


async def live(library, folder):
    """Gestures keep coming while one more example is learned."""
    system, waits = Embedded(folder, Options(saliency="contrast")), []
    await system.apply((await system.library()).plan_add(library.entries.values()))
    async with system.serving(), Client(system) as client:
        events, gesture = client.subscribe(), perform([draw(CORNERS["shape 0"], RANDOM)], RANDOM)
        await client.teach("star", draw(SHAPES["star"], RANDOM))
        began, version = time.monotonic(), (await client.library()).version
        while (await system.statuses())["classifier"].library != version:
            sent = time.monotonic()
            await client.publish("hand", gesture, end=True)
            assert (await anext(events)).label == "shape 0"
            waits.append(time.monotonic() - sent)
            await asyncio.sleep(0.1)
    figures = f"{time.monotonic() - began:.1f} s; {len(waits)} events, the slowest in {1000 * max(waits):.0f} ms"
    report("relearning in a running system", figures)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(live(offline(), Path(scratch)))
