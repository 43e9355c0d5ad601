"""Times the detector, the tracker and the associator through each interface, on drawn 320×240 footage."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

import numpy as np
from measuring import KINESTREAM, cpu_s, kafka, report, resident_mb, seconds
from PIL import Image
from systems import System

from kinestream import Clip, Engine
from kinestream.library.library import Library
from kinestream.registry import SERVICES
from kinestream.stage import Item, Options
from kinestream.stages.detector.saliency import saliency_named
from kinestream.vision.pictures import decode_picture
from kinestream.vision.props import Prop, texture
from kinestream_schemas import Recognition

FPS = 30
RANDOM = np.random.default_rng(13)
TURN = np.linspace(0, 2 * np.pi, 2 * FPS, endpoint=False)
# The x, y, angle and scale of an object that goes once around a circle in two seconds, and the frames of that lap.
PLACEMENTS = 0.6 + 0.25 * np.cos(TURN), 0.5 + 0.25 * np.sin(TURN), 0.4 * np.sin(TURN), 1 + 0.2 * np.cos(TURN)
LAP = Prop("yellow", 4, width=0.7, held=True).film(texture("bricks", RANDOM, (90, 110, 130)), TURN, *PLACEMENTS).frames


def filmed(pictures, times):
    """A clip of the pictures with sensor noise added, repeated that many times."""
    frames = [np.clip(picture + RANDOM.normal(0, 2, picture.shape), 0, 255).astype(np.uint8) for picture in pictures]
    return Clip(np.arange(times * len(frames)) / FPS, times * frames)


def facts(count):
    return [(f"thing {n}", f"color {n % 100}", f"shape {n // 100}", f"action {n}") for n in range(count)]


def python():
    engine = Engine()
    report("loading the network", f"{seconds(lambda: saliency_named('dinov2', 'cpu'), 1):.1f} s")
    large = LAP[0].repeat(10, axis=0).repeat(10, axis=1)
    for name, detect, image in (
        ("Engine.detect", engine.detect, LAP[0]),
        ("Engine.detect", engine.detect, large),
        ("the same by contrast", Engine(saliency="contrast").detect, LAP[0]),
    ):
        report(f"{name}, {image.shape[1]} × {len(image)}", f"{1000 * seconds(partial(detect, image)):.0f} ms")
    for clip in (filmed(LAP, 1), filmed(LAP, 100)):
        spent = seconds(partial(engine.track, clip), 1)
        report(f"Engine.track, {len(clip):,} frames", f"{1000 * spent / len(clip):.2f} ms a frame")

    for scene, clip in (("moving", filmed(LAP, 15)), ("still", filmed(LAP[:1] * 60, 15))):
        frames = list(clip.messages())
        for service in ("detector", "tracker"):
            stage = SERVICES[service].stage_type(Library(), Options())

            def process_all(stage=stage, frames=frames):
                state = stage.state_type()
                return stage.process([Item("camera", frame, state) for frame in frames])

            report(
                f"the {service}'s stage, a {scene} object",
                f"{1000 * seconds(process_all) / len(frames):.2f} ms a frame",
            )
    network = partial(saliency_named("dinov2", "cpu").transformer, rows=14, columns=18)
    for name, run in (("the network alone", network), ("all of DSSD", engine.detect)):
        spent = median(
            seconds(lambda f=frame, run=run: run(decode_picture(f.image, "RGB")), 1) for frame in frames[:20]
        )
        report(f"{name}, on every frame", f"{1000 * spent:.1f} ms a frame")


def memory(count):
    engine = Engine()
    adding = seconds(lambda: [engine.add_fact(*fact) for fact in facts(count)], 1)
    first, later = (seconds(lambda: engine.recall(action="action 7"), repeats) for repeats in (1, 9))
    figures = f"{1000 * adding / count:.2f}, {1000 * first:.0f} and {1000 * later:.1f} ms"
    report(f"{count:,} facts: add_fact, the first recall, later ones", figures)
    event = Recognition(id="", stream="hand", kind="gesture", label="action 7", score=1, start=0, end=1, library="")
    spent = seconds(partial(engine.associate, event)), seconds(partial(engine.forget_facts, "thing 7"), 1)
    report("and associate, and forget_facts", " and ".join(f"{1000 * each:.1f} ms" for each in spent))


def commands(folder):
    def timed(*arguments):
        command = [*KINESTREAM, *arguments, "--data", folder]
        return f"{seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1):.1f} s"

    Image.fromarray(LAP[0]).save(folder / "photo.jpg")
    report("kinestream recognize, a photograph", timed("recognize", folder / "photo.jpg"))
    for count in (100, 10_000):
        (folder / "facts.csv").write_text(
            "\n".join(map(",".join, [("object", "color", "shape", "action"), *facts(count)]))
        )
        spent = timed("fact", "--from-table", folder / "facts.csv"), timed("recall", "--color", "color 7")
        report(f"{count:,} facts: kinestream fact --from-table, and recall", " and ".join(spent))


def on_kafka(broker, folder):
    """Times each service on a backlog: ten minutes of frames of a moving object, or as many recognitions."""

    def backlog(service, reads, writes, min_written):
        with system.service(service) as worker:
            system.wait_until_read(service, reads)
            figures = f"{count / cpu_s(worker):,.0f} records a CPU-second, {resident_mb(worker):.0f} MB"
        assert sum(system.ends(writes)) >= min_written
        report(f"{service} on Kafka, with its start", figures)

    system = System(broker, [])
    command = [*KINESTREAM, "fact", "--from-table", folder / "facts.csv", *system.place]
    subprocess.run(command, check=True, capture_output=True)
    count = system.show(300 * [frame.image for frame in filmed(LAP, 1).messages()], 0, FPS)
    backlog("detector", "frames", "recognitions", 1)
    backlog("tracker", "frames", "trajectories", count - FPS)
    event = {"stream": "hand", "kind": "gesture", "score": 1, "start": 0, "end": 1, "library": ""}
    events = [event | {"id": str(number), "label": f"action {number % 1000}"} for number in range(count)]
    system.send([("hand", json.dumps(event)) for event in events], topic="recognitions")
    backlog("associator", "recognitions", "associations", count)


if __name__ == "__main__":
    python()
    memory(100)
    memory(10_000)
    with TemporaryDirectory() as scratch, kafka() as address:
        commands(Path(scratch))
        on_kafka(address, Path(scratch))
