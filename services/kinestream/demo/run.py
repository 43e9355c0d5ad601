"""What the demo shows."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from uuid import uuid4

from kinestream.cli.systems import STARTING, announce, supervisor
from kinestream.cli.target import Target
from kinestream.cli.terminal import print_status, show
from kinestream.cli.watch import print_records
from kinestream.client import Client
from kinestream.demo.samples import ACTIONS, EXAMPLES, PERFORMED, TAUGHT_FROM_DEG, Lesson, Samples, teach
from kinestream.errors import KinestreamError
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.library.data_folder import LOCAL
from kinestream.monitoring.status import Monitored
from kinestream.paths.samples import SHAPES
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.stages.labeler.steps import DEFAULT_TABLE
from kinestream.tasks import forever
from kinestream.transport.bus import Broker, Bus
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.topics import delete_topics
from kinestream.vision.video import VideoSource
from kinestream_schemas.names import OBJECT_SUFFIX
from kinestream_schemas.recognitions import Kind
from kinestream_schemas.topics import MOVEMENTS

TIMEOUT_S = 60.0


async def tour(scratch: Path, broker: str | None, port: int | None) -> None:
    """With a `port`, the gateway serves there, and the system stays up."""
    samples = Samples.drawn()
    x, y, _ = zip(*DEFAULT_TABLE.rows, strict=True)

    async with AsyncExitStack() as stack:
        bus, services = await stack.enter_async_context(_scratch_system(scratch, broker, samples.lessons))
        client = await stack.enter_async_context(Client(bus))
        url = None
        if port is not None:
            url = await stack.enter_async_context(serve_gateway(bus, services, Access(), port, Options()))
        try:
            async with asyncio.timeout(TIMEOUT_S):
                print_status("\nA walk on a grid, with a label for each step:")
                async with aclosing(await bus.listen(MOVEMENTS)) as movements:
                    await client.publish("walker", Trajectory(x=x, y=y))
                    await print_records(movements, MOVEMENTS, count=1)

                print_status(
                    f"\nOne uncut stream, in other units: {', '.join(PERFORMED)}, and a scribble that must not fire:"
                )
                await _perform(client, "hand", "gesture", samples.hand, PERFORMED)

                print_status(
                    f"\nVideo of another figure in another room, from a side never taught: {', '.join(ACTIONS)}:"
                )
                await _perform(client, "camera", "action", samples.figure, ACTIONS)

                print_status("\nA white rectangle is shown to a camera, and then waved as the drink gesture was drawn:")
                await _recall(client, "table", samples.cup)
        except TimeoutError:
            raise KinestreamError(f"the demo's events did not arrive in {TIMEOUT_S:.0f} s") from None
        if url:
            print_status("\nWhat you teach here goes when the demo stops; `kinestream up` keeps it.")
            await announce(bus, url, broker)
            await forever()


async def _perform(
    client: Client, stream: str, kind: Kind, recording: Trajectory | VideoSource, labels: Iterable[str]
) -> None:
    async with aclosing(client.subscribe(stream, kind)) as events:
        await client.publish(stream, recording, end=True)
        for expected in labels:
            show(event := await anext(events))
            if event.label != expected:
                raise KinestreamError(f"the demo drew a {expected}, and heard {event.label}")


async def _recall(client: Client, camera: str, footage: VideoSource) -> None:
    """Forward from the object, and backward from the gesture. Closing the client ends the subscriptions."""
    hand = camera + OBJECT_SUFFIX
    forward = client.subscribe(camera, "object"), client.associations(camera)
    backward = client.subscribe(hand, "gesture"), client.associations(hand)
    await client.publish(camera, footage, end=True)
    for events, associations in (forward, backward):
        show(await anext(events))
        show(await anext(associations))


@asynccontextmanager
async def _scratch_system(
    scratch: Path, broker: str | None, lessons: list[Lesson]
) -> AsyncIterator[tuple[Broker, Monitored]]:
    async def prepare(bus: Bus) -> None:
        await teach(Client(bus), lessons)
        print_status(f"Taught {EXAMPLES} drawn examples each of {', '.join(SHAPES)} and drink, in a scratch library;")
        print_status(f"a drawn figure's {', '.join(ACTIONS)}, each filmed from {len(TAUGHT_FROM_DEG)} sides;")
        print_status(f"and the fact that a cup is a white rectangle, and goes with drink.\n{STARTING}")

    if broker is None:
        await prepare(embedded := Embedded(scratch))
        async with embedded.serving():
            yield embedded, embedded
        return
    place = Target(scratch, broker, f"kinestream-demo-{uuid4().hex[:8]}")
    async with place.cluster() as cluster:
        try:
            async with aclosing(KafkaBus(cluster)) as bus:
                await prepare(bus)
                async with (services := supervisor(place, cluster, Options())).serving():
                    yield bus, services
        finally:
            if broker != LOCAL:
                await delete_topics(cluster)
