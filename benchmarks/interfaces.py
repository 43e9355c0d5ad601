"""Each `Engine` method and command for paths and the library, on a small input and on one a hundred times larger.

Those for video, objects and facts are in `video.py` and `objects.py`.
"""

import asyncio
import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from drawn_gestures import ATTEMPTS, EXAMPLES, RANDOM, SHAPES, performance
from measuring import KINESTREAM, kafka, peer_says, report, seconds, started
from systems import System, page, until, values

from kinestream import Client, Engine, LabelSettings, StreamSettings
from kinestream.launcher.processes import free_port
from kinestream.paths.samples import draw
from kinestream_schemas.library import MovementTable

SCALES = 1, 100


def lessons(scale):
    return [(label, draw(corners, RANDOM)) for label, corners in SHAPES.items() for _ in range(3 * scale)]


def taught(given=EXAMPLES):
    engine = Engine()
    for labelled in given:
        engine.teach(*labelled)
    return engine


def beside_dtaidistance():
    engine = taught()
    right = np.mean([engine.classify(path)[0].label == label for label, path in ATTEMPTS])
    report("teach and fit 16 labels of 3 examples", f"{seconds(lambda: taught().classify(ATTEMPTS[0][1]), 5):.2f} s")
    ours = seconds(lambda: [engine.classify(path) for _, path in ATTEMPTS], 9) / len(ATTEMPTS)
    theirs, share = peer_says("nearest")
    report("Engine.classify, 48 examples", f"{1e6 * ours:.0f} µs, {right:.0%} right")
    report("dtaidistance", f"{1e6 * theirs:.0f} µs ({theirs / ours:.1f}×), {share:.0%} right")


def methods(scale):
    """Seconds, by what was done."""
    small, given, path = taught(), lessons(scale), performance(10 * scale)[0]
    attempt, engines = draw(SHAPES["shape 0"], RANDOM, rate_hz=60 * scale), []
    rows = [(*RANDOM.integers(9, size=2).tolist(), "UDLR"[row % 4]) for row in range(17 * scale)]
    small.recognize(attempt)
    for name, work in (("classify", small.classify), ("best", small.best)):
        yield f"{name}, 73 points", seconds(lambda: work(attempt), 9)  # noqa: B023
    for name, work in (("recognize", small.recognize), ("label", small.label)):
        yield f"{name}, 1,381 points", seconds(lambda: work(path))  # noqa: B023
    yield "teach, 48 times", seconds(lambda: engines.append(taught(given)), 1)
    (engine,) = engines
    for name, work in {
        "the fit of those": lambda: engine.classify(EXAMPLES[0][1]),
        "classify among them": lambda: engine.classify(EXAMPLES[0][1]),
        "review": engine.review,
        "set_label": lambda: engine.set_label("shape 1", LabelSettings(threshold=0.8)),
        "set_stream": lambda: engine.set_stream("a*", StreamSettings(y_down=True)),
        "forget": lambda: engine.forget("shape 1"),
        "teach_movements, 17 rows": lambda: engine.teach_movements(MovementTable(labels=[*"UDLR"], rows=rows)),
    }.items():
        yield name, seconds(work, 1)


def commands(scale, folder, broker):
    def run(*arguments, place=("--data", folder / "data"), repeats=1):
        command = [*KINESTREAM, *map(str, (*arguments, *place))]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)

    def table(name, given):
        rows = (
            f"{number},{label},{t:.4f},{x:.5f},{y:.5f}\n"
            for number, (label, path) in enumerate(given)
            for t, x, y in zip(path.t, path.x, path.y, strict=True)
        )
        (folder / name).write_text("".join(["recording,label,t,x,y\n", *rows]))
        return folder / name

    path, few = performance(10 * scale)[0], ("--data", folder / "few")
    np.savetxt(file := folder / "path.csv", np.c_[path.t, path.x, path.y], "%.5f", ",", header="t,x,y")
    run("teach", table("few.csv", EXAMPLES), place=few)
    yield "label, 1,381 points", run("label", file, place=few, repeats=3)
    yield "recognize, the same", run("recognize", file, place=few)
    yield "evaluate, 48 recordings", run("evaluate", table("tests.csv", lessons(scale)), place=few)
    yield "teach, 48 examples", run("teach", table("lessons.csv", lessons(scale)))
    yield "library list", run("library", "list")
    yield "library set", run("library", "set", "shape 1", "--threshold", 0.8)
    yield "stream set", run("stream", "set", "a*", "--y-down")
    yield "library export", run("library", "export", folder / "export.json")
    yield "library import", run("library", "import", folder / "export.json", place=("--data", folder / "copy"))
    yield "library forget", run("library", "forget", "shape 1")
    system, count = System(broker, EXAMPLES[:1]), 1000 * scale
    yield "publish --fast, 1,381 points", run("publish", file, "--fast", place=system.place)
    system.send([("hand", value) for value in values(path, 1)[:count]])
    yield "tail, 1,000 records", run("tail", "trajectories", "--from-start", "--count", count, place=system.place)


def both_scales(title, timings):
    for (name, small), (_, large) in zip(*(list(timings(scale)) for scale in SCALES), strict=True):
        report(f"{title}{name}", f"{1000 * small:,.2f} ms, and {1000 * large:,.2f} ms for 100 times as many")


def starts(folder, broker):
    def up(*place):
        with started(*KINESTREAM, "up", "--data", folder, "--port", 0, *place, stdout=subprocess.PIPE) as process:
            began = time.perf_counter()
            assert json.loads(process.stdout.readline())["url"]
            return time.perf_counter() - began

    for command in ("--help", "demo"):
        spent = seconds(lambda: subprocess.run([*KINESTREAM, command], check=True, capture_output=True))  # noqa: B023
        report(f"kinestream {command}", f"{spent:.2f} s")
    report("kinestream up, until it is ready", f"{up():.1f} s; on a running broker, {up('--broker', broker):.1f} s")


def learning(broker):
    async def teach():
        async with Client(broker, system.prefix) as client:
            await client.teach("shape 0", draw(SHAPES["shape 0"], RANDOM))
            return (await client.library()).version

    def serve_one_more():
        version = asyncio.run(teach())
        until(lambda: version in (page(port, "readyz") or ""))

    system, port = System(broker, EXAMPLES), free_port()
    with system.service("classifier", "--port", port):
        serve_one_more()
        report("Client.teach, until the classifier serves it", f"{seconds(serve_one_more):.2f} s")


if __name__ == "__main__":
    beside_dtaidistance()
    both_scales("Engine.", methods)
    with TemporaryDirectory() as scratch, kafka() as address:
        folders = {scale: Path(scratch, str(scale)) for scale in SCALES}
        for own in folders.values():
            own.mkdir()
        both_scales("kinestream ", lambda scale: commands(scale, folders[scale], address))
        starts(Path(scratch, "up"), address)
        learning(address)
