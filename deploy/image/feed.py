"""Teaches the demo's samples, and then plays a hand and two cameras for ever, at their own pace."""

import asyncio
import os

from kinestream import Client, Trajectory
from kinestream.cli.loop import run_async
from kinestream.demo.samples import Samples, teach
from kinestream.playback import Playback
from kinestream.vision.video import VideoSource

MESSAGE_POINTS = 6  # A sensor sends a few points at a time.
REST_S = 2.0  # The pause before a recording is played again.


async def draw(client: Client, stream: str, path: Trajectory) -> None:
    assert path.t is not None
    message_s = MESSAGE_POINTS * (path.t[-1] - path.t[0]) / len(path)
    while True:
        for first in range(0, len(path), MESSAGE_POINTS):
            stop = first + MESSAGE_POINTS
            await client.publish(stream, path[first:stop], end=stop >= len(path))
            await asyncio.sleep(message_s)
        await asyncio.sleep(REST_S)


async def film(client: Client, stream: str, video: VideoSource) -> None:
    while True:
        await client.publish(stream, Playback(video, mirror=False, fast=False), end=True)
        await asyncio.sleep(REST_S)


async def feed(samples: Samples) -> None:
    async with Client(os.environ["KINESTREAM_BROKER"]) as client:
        await teach(client, samples.examples)
        await asyncio.gather(
            draw(client, "hand", samples.hand),
            film(client, "camera", samples.figure),
            film(client, "table", samples.cup),
        )


if __name__ == "__main__":
    run_async(feed(Samples.drawn()), until_stopped=True, service="demo")
