"""Times the gateway's routes on drawn input, small and large, beside a bare forwarder. Linux only."""

import asyncio
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import numpy as np
from drawn_gestures import EXAMPLES
from measuring import HERE, KINESTREAM, PEERS_PYTHON, cpu_s, kafka, report, started

from kinestream import Engine
from kinestream.launcher.processes import free_port
from kinestream.library.exports import dump_export
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.vision.figures import MOVEMENTS, Studio

RANDOM = np.random.default_rng(12)
PATH = perform([draw(SHAPES["star"], RANDOM) for _ in range(40)], RANDOM)
FRAMES = [frame.image for frame in Studio(40).film([(MOVEMENTS["kick"], 1.3)] * 10, rest_s=0.8).messages()]
UNLIMITED = "--rate", 10**9
CLIENTS = 32


def message(size):
    return next(PATH.messages(size, end=False)).model_dump_json(exclude_defaults=True).encode()


async def call(http, method, route, **options):
    async with http.request(method, f"/v1/{route}", raise_for_status=True, **options) as answer:
        return await answer.read()


async def reachable(http):
    while True:
        with suppress(aiohttp.ClientError):
            return await call(http, "POST", "streams/warm/points", data=message(1))
        await asyncio.sleep(0.1)


async def posts(name, server, url):
    async def client(number, what, body, count):
        for _ in range(count):
            await call(http, "POST", f"streams/s{number}/{what}", data=body)

    async with aiohttp.ClientSession(url) as http:
        await reachable(http)
        for title, what, body, count in (
            ("1 point", "points", message(1), 300),
            ("100 points", "points", message(100), 200),
            ("a frame", "frames", FRAMES[0], 100),
        ):
            before = cpu_s(server)
            await asyncio.gather(*(client(number, what, body, count) for number in range(CLIENTS)))
            report(f"{name}, POST of {title}", f"{CLIENTS * count / (cpu_s(server) - before):,.0f} a CPU-second")


async def sockets(server, url, count=30_000):
    async def publish(count):
        async with http.ws_connect("/v1/ws?stream=fan") as socket:
            for _ in range(count - 1):
                await socket.send_str('{"t": 1, "x": 1, "y": 1}')
            await socket.send_str('{"t": 1, "x": 1, "y": 1, "seq": 1}')
            while (await socket.receive_json())["type"] != "ack":
                pass

    async def read(answer, count):
        while count:
            count -= (await answer.content.readline()).startswith(b"data:")
        answer.close()

    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
        before = cpu_s(server)
        await publish(count)
        report("WebSocket, 1 point a message", f"{count / (cpu_s(server) - before):,.0f} a CPU-second")
        answers = [await http.get("/v1/events?topic=trajectories&stream=fan") for _ in range(100)]
        before = cpu_s(server)
        await asyncio.gather(publish(2000), *(read(answer, 2000) for answer in answers))
        report("server-sent events, 100 subscribers", f"{200_000 / (cpu_s(server) - before):,.0f} a CPU-second")


async def timed(http, title, method, route, repeats=7, **options):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        await call(http, method, route, **options)
        times.append(1000 * (time.perf_counter() - began))
    report(title, f"{median(times):.1f} ms; the first, {times[0]:.0f}")


async def routes(url, where):
    async with aiohttp.ClientSession(url) as http:
        for label, corners in SHAPES.items():
            for path in (draw(corners, RANDOM) for _ in range(3)):
                await call(
                    http, "POST", "examples", json={"label": label, **{a: getattr(path, a).tolist() for a in "txy"}}
                )
        while len({s["library"] for s in json.loads(await call(http, "GET", "services")).values()}) > 1:
            await asyncio.sleep(0.1)
        delays = []
        async with http.ws_connect("/v1/ws?stream=hand") as socket:
            for _ in range(100):
                star = next(draw(SHAPES["star"], RANDOM).messages()).model_dump_json()
                began = time.perf_counter()
                await socket.send_str(star)
                while (await socket.receive_json())["type"] != "recognitions":
                    pass
                delays.append(1000 * (time.perf_counter() - began))
        report(
            f"{where}: from a gesture to its event", f"{median(delays):.1f} ms; the slowest of 100, {max(delays):.0f}"
        )
        for number, image in enumerate(FRAMES):
            await call(http, "POST", f"streams/hall/frames?t={number / 25}", data=image)
        for stream in ("hand", "hall"):
            await timed(http, f"{where}: attempts of {stream}", "GET", f"streams/{stream}/attempts")
            await timed(http, f"{where}: recurrence of {stream}", "GET", f"streams/{stream}/recurrence")
        await timed(
            http, f"{where}: teach the last 2 s", "POST", "examples", json={"label": "a", "stream": "hand", "last": 2}
        )
        for count in (100, 10_000):
            facts = [{"object": f"thing {number}", "action": f"deed {number}"} for number in range(count)]
            await timed(http, f"{where}: POST {count:,} facts", "POST", "facts", json=facts)
            await timed(http, f"{where}: recall among them", "GET", "recall?action=deed 7")
            await timed(http, f"{where}: list them", "GET", "facts")


async def library_routes(url, scale):
    """With no services behind it, so that nothing is fitted meanwhile."""
    engine, title = Engine(), f"{48 * scale:,} examples and streams"
    ids = [engine.teach(label, path.replace(x=path.x + copy)) for copy in range(scale) for label, path in EXAMPLES]
    async with aiohttp.ClientSession(url) as http:
        await reachable(http)
        for number in range(len(ids)):
            await call(http, "POST", f"streams/s{number}/points", data=message(1))
        await timed(http, f"{title}: POST library", "POST", "library", 1, data=dump_export(engine.library))
        for route in ("library", "examples", f"examples/{ids[0]}/thumbnail", "streams", "streams/s1", "services"):
            await timed(http, f"{title}: GET {route}", "GET", route)
        for route in (f"examples/{ids[0]}", "examples?label=shape 1"):
            await timed(http, f"{title}: DELETE {route}", "DELETE", route, 1)


def ready(process):
    return json.loads(process.stdout.readline())


def main(folder):
    with kafka() as broker:
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        with started(
            *KINESTREAM, "run", "gateway", "--broker", broker, "--prefix=alone", "--port", port, *UNLIMITED
        ) as own:
            asyncio.run(posts("gateway", own, url))
            asyncio.run(sockets(own, url))
        with started(PEERS_PYTHON, HERE / "peers/bare_gateway.py", broker, "alone", port) as bare:
            asyncio.run(posts("bare forwarder", bare, url))
        for scale in (1, 100):
            flags = "--broker", broker, f"--prefix=library{scale}", "--port", port, *UNLIMITED
            with started(*KINESTREAM, "run", "gateway", *flags):
                asyncio.run(library_routes(url, scale))
        for where, place in (("Kafka", broker), ("embedded", "none")):
            flags = "--data", Path(folder, where), "--broker", place, "--port", 0, *UNLIMITED
            with started(*KINESTREAM, "up", *flags, stdout=subprocess.PIPE) as up:
                asyncio.run(routes(ready(up)["url"], where))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(scratch)
