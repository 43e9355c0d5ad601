"""Times the matcher through each interface on drawn 320×240 footage at 25 frames a second, beside its peer."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

import av
import numpy as np
from measuring import KINESTREAM, cpu_s, kafka, report, resident_mb, seconds
from peers.bag_of_words import FLOWS, BagOfWords
from systems import System

from kinestream import Clip, Engine
from kinestream.stage import Item, Options
from kinestream.stages.matcher.stage import Matcher
from kinestream.vision.figures import MOVEMENTS, Studio
from kinestream.vision.pictures import decode_picture

FPS, SECONDS = 25, {"walk": 2.6, "kick": 1.4, "wave": 2.2, "sit": 1.8}
RANDOM = np.random.default_rng(12)


def filmed(labels, azimuth_deg, seed, rest_s=0.2):
    """A drawn clip with a sensor's noise added."""
    clip = Studio(azimuth_deg, size=(320, 240), seed=seed).film([(MOVEMENTS[n], SECONDS[n]) for n in labels], rest_s)
    return Clip(clip.t, [np.clip(f + RANDOM.normal(0, 2, f.shape), 0, 255).astype(np.uint8) for f in clip.frames])


def repeated(clip, times):
    return Clip(np.arange(times * len(clip)) / FPS, times * clip.frames)


def images(clip):
    return [frame.image for frame in clip.messages()]


EXAMPLES = [(label, filmed([label], side, side)) for label in SECONDS for side in (30, 80, 140)]
BUSY, STILL = filmed(SECONDS, 60, seed=1), filmed(["kick"], 60, seed=1, rest_s=2)[:45]


def python(folder):
    engine = Engine(folder)
    report("teach 12 clips", f"{seconds(lambda: [engine.teach(*example) for example in EXAMPLES], 1):.2f} s")
    report("their first fit in a process", f"{seconds(lambda: engine.classify(BUSY[:2]), 1):.1f} s")
    engine.teach("kick", kick := filmed(["kick"], 110, seed=2))
    report("the fit after one more clip", f"{seconds(lambda: engine.classify(BUSY[:2]), 1):.1f} s")
    report(f"Engine.classify, {len(kick)} frames", f"{1000 * seconds(lambda: engine.classify(kick)):.0f} ms")
    for clip in (kick, repeated(kick, 100)):
        spent = seconds(partial(engine.recurrence_plot, clip), 1)
        report(f"Engine.recurrence_plot, {len(clip):,} frames", f"{spent:.2f} s")
    for times in (1, 100):
        clip, events = repeated(BUSY, times), []
        spent = seconds(lambda: events.extend(engine.recognize(clip, kind="action")), 1)  # noqa: B023
        assert [event.label for event in events] == times * list(SECONDS)
        report(f"Engine.recognize, {len(clip):,} frames", f"{1000 * spent / len(clip):.2f} ms a frame")

    def each(work, frames):
        return f"{1000 * seconds(work) / len(frames):.2f} ms a frame"

    stage = Matcher(engine.library, Options())
    for scene, clip in (("moving", repeated(BUSY, 4)), ("still", repeated(STILL, 20))):
        frames = list(clip.messages())

        def watch(frames=frames):
            state = stage.state_type()
            return stage.process([Item("camera", frame, state) for frame in frames])

        report(f"the matcher's stage, a {scene} scene", each(watch, frames))
    report("decoding alone", each(lambda: [decode_picture(frame.image) for frame in frames], frames))
    for flow in FLOWS:
        peer, moving = BagOfWords([(label, images(clip)) for label, clip in EXAMPLES], flow), images(BUSY)
        assert set(peer.watch(moving)) == set(SECONDS)
        report(f"HOG/HOF bag of words on {flow}", each(lambda: list(peer.watch(moving)), moving))  # noqa: B023


def commands(folder):
    for times in (1, 100):  # the folder has the model that the Engine fitted
        with av.open(file := folder / "clip.mp4", "w") as container:
            video = container.add_stream("libx264", rate=FPS, width=320, height=240, options={"preset": "veryfast"})
            for frame in [*map(av.VideoFrame.from_ndarray, times * BUSY.frames), None]:
                container.mux(video.encode(frame))
        command = [*KINESTREAM, "recognize", file, "--kind", "action", "--data", folder]
        spent = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)  # noqa: B023
        report(f"kinestream recognize, {times * len(BUSY):,} frames", f"{spent:.1f} s")


def on_kafka(_):
    """An hour of one camera that never rests, published fast, ten minutes at a time."""
    shown, sent, memory, spent = images(BUSY), 0, [], []
    rounds = -(-600 * FPS // len(shown))
    with kafka() as broker, (system := System(broker, EXAMPLES)).service("matcher") as matcher:
        for _ in range(6):
            sent += system.show(rounds * shown, sent, FPS)
            system.wait_until_read("matcher", "frames")
            memory.append(resident_mb(matcher))
            spent.append(cpu_s(matcher))
        events = system.read("recognitions", len(SECONDS) * sent // len(shown) - 1)  # the last waits for what follows
    heard = [json.loads(record.value())["label"] for _, record in events]
    assert heard == (6 * rounds * list(SECONDS))[: len(heard)]
    report(
        "matcher on Kafka, a backlog", f"{5 * rounds * len(shown) / (spent[-1] - spent[0]):,.0f} frames a CPU-second"
    )
    report(f"its memory every ten minutes, {sent:,} frames", f"{', '.join(f'{mb:.0f}' for mb in memory)} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for part in (python, commands, on_kafka):
            part(Path(scratch))
