"""What the demo shows."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np

from kinestream.cli.place import LOCAL, Place
from kinestream.cli.systems import STARTING, announce, supervisor
from kinestream.cli.terminal import say, show
from kinestream.cli.watch import print_records
from kinestream.client import Client
from kinestream.errors import KinestreamError
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.labeler.steps import DEFAULT_TABLE
from kinestream.paths.samples import SHAPES, draw, perform
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.bus import Broker, Bus
from kinestream.runtime.embedded import Embedded
from kinestream.runtime.kafka.bus import KafkaBus
from kinestream.runtime.kafka.topics import delete_topics
from kinestream.runtime.status import Monitored
from kinestream.runtime.tasks import forever
from kinestream.stage import Options
from kinestream.vision import figures
from kinestream.vision.figures import Studio
from kinestream.vision.footage import Footage
from kinestream.vision.props import Prop, texture
from kinestream_schemas.names import OBJECT_ENDING
from kinestream_schemas.recognitions import Kind
from kinestream_schemas.topics import MOVEMENTS

EXAMPLES = 3
PERFORMED = ("circle", "zigzag", "star", "check", "triangle")
SCRIBBLE = ((0, 0), (0.7, 0.2), (0.6, 0.5), (1.4, 0.4), (1.3, 0.1), (1.9, 0.3))
ACTIONS = {"walk": 2.4, "kick": 1.3, "sit": 1.6}  # and their seconds
TAUGHT_FROM_DEG, SEEN_FROM_DEG = (25, 90, 155), 305
DRINK = ((0, 0), (0, 0.6), (-0.15, 0.85), (-0.45, 1), (-0.75, 0.9), (-0.45, 0.7), (-0.6, 0))  # lift, tip, lower
TIMEOUT_S = 60.0

Lesson = tuple[str, Trajectory | Footage]


async def tour(scratch: Path, broker: str | None, port: int | None) -> None:
    """With a `port`, the gateway serves there, and the system stays up."""
    random = np.random.default_rng(0)
    gestures = {**SHAPES, "drink": np.array(DRINK)}
    lessons: list[Lesson] = [(label, draw(shape, random)) for label, shape in gestures.items() for _ in range(EXAMPLES)]
    for room, azimuth_deg in enumerate(TAUGHT_FROM_DEG):
        studio = Studio(azimuth_deg, seed=room)
        lessons += [(label, studio.film([(figures.MOVEMENTS[label], seconds)])) for label, seconds in ACTIONS.items()]
    acts = [(figures.MOVEMENTS[label], 1.1 * seconds) for label, seconds in ACTIONS.items()]
    footage = Studio(SEEN_FROM_DEG, elevation_deg=25, height=0.5, seed=7).film(acts, rest_s=0.8)
    attempts = [draw(SHAPES[label], random, duration_s=random.uniform(0.9, 1.8)) for label in PERFORMED]
    hand = perform([*attempts[:2], draw(SCRIBBLE, random), *attempts[2:]], random)
    x, y, _ = zip(*DEFAULT_TABLE.rows, strict=True)

    async with AsyncExitStack() as stack:
        bus, services = await stack.enter_async_context(_scratch_system(scratch, broker, lessons))
        client = await stack.enter_async_context(Client(bus))
        url = None
        if port is not None:
            url = await stack.enter_async_context(serve_gateway(bus, services, Access(), port, Options()))
        try:
            async with asyncio.timeout(TIMEOUT_S):
                say("\nA walk on a grid, with a label for each step:")
                async with aclosing(await bus.listen(MOVEMENTS)) as movements:
                    await client.publish("walker", Trajectory(x=x, y=y))
                    await print_records(movements, MOVEMENTS, count=1)

                say(f"\nOne uncut stream, in other units: {', '.join(PERFORMED)}, and a scribble that must not fire:")
                await _perform(client, "hand", "gesture", hand.replace(x=300 * hand.x, y=300 * hand.y), PERFORMED)

                say(f"\nVideo of another figure in another room, from a side never taught: {', '.join(ACTIONS)}:")
                await _perform(client, "camera", "action", footage, ACTIONS)

                say("\nA white rectangle is shown to a camera, and then waved as the drink gesture was drawn:")
                await _recall(client, "table", _cup_scene(random))
        except TimeoutError:
            raise KinestreamError(f"the demo's events did not arrive in {TIMEOUT_S:.0f} s") from None
        if url:
            say("\nWhat you teach here goes when the demo stops; `kinestream up` keeps it.")
            await announce(bus, url, broker)
            await forever()


async def _perform(
    client: Client, stream: str, kind: Kind, recording: Trajectory | Footage, labels: Iterable[str]
) -> None:
    async with aclosing(client.subscribe(stream, kind)) as events:
        await client.publish(stream, recording, end=True)
        for expected in labels:
            show(event := await anext(events))
            if event.label != expected:
                raise KinestreamError(f"the demo drew a {expected}, and heard {event.label}")


async def _recall(client: Client, camera: str, footage: Footage) -> None:
    """Forward from the object, and backward from the gesture. Closing the client ends the subscriptions."""
    hand = camera + OBJECT_ENDING
    forward = client.subscribe(camera, "object"), client.associations(camera)
    backward = client.subscribe(hand, "gesture"), client.associations(hand)
    await client.publish(camera, footage, end=True)
    for events, associations in (forward, backward):
        show(await anext(events))
        show(await anext(associations))


def _cup_scene(random: np.random.Generator) -> Footage:
    path = perform([draw(DRINK, random, duration_s=1.6, rate_hz=25)], random, rate_hz=25)
    assert path.t is not None
    cup = Prop("white", edges=4, width=0.65, held=True)
    return cup.film(texture("wood", random, (70, 100, 90)), path.t, 0.85 + path.x / 2, 0.25 + path.y / 2, -path.x)


@asynccontextmanager
async def _scratch_system(
    scratch: Path, broker: str | None, lessons: list[Lesson]
) -> AsyncIterator[tuple[Broker, Monitored]]:
    async def teach(bus: Bus) -> None:
        for label, path in lessons:
            await Client(bus).teach(label, path)
        await Client(bus).add_fact("cup", color="white", shape="rectangle", action="drink")
        say(f"Taught {EXAMPLES} drawn examples each of {', '.join(SHAPES)} and drink, in a scratch library;")
        say(f"a drawn figure's {', '.join(ACTIONS)}, each filmed from {len(TAUGHT_FROM_DEG)} sides;")
        say(f"and the fact that a cup is a white rectangle, and goes with drink.\n{STARTING}")

    if broker is None:
        await teach(embedded := Embedded(scratch))
        async with embedded.serving():
            yield embedded, embedded
        return
    place = Place(scratch, broker, f"kinestream-demo-{uuid4().hex[:8]}")
    async with place.cluster() as cluster:
        try:
            async with aclosing(KafkaBus(cluster)) as bus:
                await teach(bus)
                async with (services := supervisor(place, cluster, Options())).serving():
                    yield bus, services
        finally:
            if broker != LOCAL:
                await delete_topics(cluster)
