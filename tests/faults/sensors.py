"""Sensors that never stop, and what an offline run makes of all that they sent."""

import json
import time
from threading import Event, Thread

import numpy as np
from confluent_kafka import Producer

from kinestream import Clip, Trajectory
from kinestream.paths.samples import SHAPES
from kinestream.vision.pictures import encode_jpeg
from tests.support.drawings import performance
from tests.support.footage import ACTIONS, film
from tests.support.props import waved

SOURCE = "tags"  # a topic of the user's, for the bridge
BRIDGE_FLAGS = "--from", SOURCE, "--fields", "stream=tag,t=ts,x=pos.0,y=pos.1"
BRIDGED_EVERY, SPOILT_EVERY = 4, 997  # streams, and rounds of points
POINT_HZ, FRAME_HZ = 60, 25  # by their own clocks


class Sensors(Thread):
    """Each hand repeats a lap of gestures, one point in each record. Two cameras repeat a scene."""

    def __init__(self, client, prefix, hands, rounds_per_s, frames_per_s, seed):
        super().__init__(daemon=True)
        self.records, self.spoilt, self._failures = 0, set(), []
        self._producer = Producer(client | {"enable.idempotence": True, "message.timeout.ms": 0})
        self._prefix, self._paces, self._stopping = prefix, (rounds_per_s, frames_per_s), Event()
        random = np.random.default_rng(seed)
        laps = [performance(random.permutation(list(SHAPES)), seed=random.integers(10**9)) for _ in range(hands)]
        self._laps = {f"hand-{number}": np.column_stack([lap.x, lap.y]).round(5) for number, lap in enumerate(laps)}
        self._scenes = {"desk": waved(SHAPES["star"]).frames, "hall": film(ACTIONS).frames}
        self._images = {camera: [encode_jpeg(picture) for picture in scene] for camera, scene in self._scenes.items()}
        self.rounds = self.frames = 0

    def run(self):
        began = time.monotonic()
        while not self._stopping.wait(0.01):
            while self.rounds < self._paces[0] * (time.monotonic() - began):
                self._send_points()
            while self.frames < self._paces[1] * (time.monotonic() - began):
                self._send_frames()
            self._producer.poll(0)

    def finish(self):
        """Ends every run, and returns once Kafka has acknowledged all."""
        self._stopping.set()
        self.join()
        self._send_points(end=True)
        self._send_frames(end=True)
        assert (self._producer.flush(120), self._failures) == (0, [])

    def recordings(self):
        for hand, lap in self._laps.items():
            x, y = lap[np.arange(self.rounds) % len(lap)].T
            yield Trajectory(t=np.arange(self.rounds) / POINT_HZ, x=x, y=y, stream=hand)
        for camera, scene in self._scenes.items():
            frames = [scene[number % len(scene)] for number in range(self.frames)]
            yield Clip(np.arange(self.frames) / FRAME_HZ, frames, stream=camera)

    def _send_points(self, end=False):
        t, topic = self.rounds / POINT_HZ, f"{self._prefix}.trajectories"
        for number, (hand, lap) in enumerate(self._laps.items()):
            x, y = lap[self.rounds % len(lap)].tolist()
            if number % BRIDGED_EVERY:
                self._send(topic, json.dumps({"t": t, "x": x, "y": y, "end": end}), hand)
            else:
                self._send(SOURCE, json.dumps({"tag": hand, "ts": t, "pos": [x, y], "end": end}), hand)
        if not self.rounds % SPOILT_EVERY:
            self._send(topic, payload := f"spoilt {self.rounds}", "hand-1")
            self.spoilt.add(payload)
        self.rounds += 1

    def _send_frames(self, end=False):
        headers = {"t": repr(self.frames / FRAME_HZ), "end": str(end).lower()}
        for camera, images in self._images.items():
            self._send(f"{self._prefix}.frames", images[self.frames % len(images)], camera, headers=headers)
        self.frames += 1

    def _send(self, topic, value, key, **more):
        while True:
            try:
                self._producer.produce(topic, value, key, on_delivery=self._delivered, **more)
                return
            except BufferError:
                self._producer.poll(0.1)

    def _delivered(self, error, _):
        self.records += not error
        self._failures += [error] if error else []
