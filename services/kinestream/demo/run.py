"""The `demo` command: teaches drawn samples to a scratch system, streams others through it, and prints the events.

It fails if an event is wrong or late, so it is also a quick check of an installation.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from uuid import uuid4

from kinestream.cli.flags import GATEWAY_PORT, Port, flag
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import print_status, show
from kinestream.cli.up import announce_and_wait
from kinestream.cli.watch import print_records
from kinestream.client import Client
from kinestream.demo.samples import ACTIONS, EXAMPLES_PER_GESTURE, PERFORMED, TAUGHT_FROM_DEG, Samples, teach
from kinestream.errors import KinestreamError
from kinestream.files.reader import LabelledRecording
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.launcher.systems import STARTING, RunningSystem, supervisor
from kinestream.launcher.target import NO_BROKER, Target
from kinestream.library.data_folder import LOCAL
from kinestream.monitoring.status import Monitored
from kinestream.paths.samples import SHAPES
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.stages.labeler.steps import DEFAULT_TABLE
from kinestream.transport.bus import Broker, Bus
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.topics import delete_topics
from kinestream.vision.video import VideoSource
from kinestream_schemas.names import OBJECT_SUFFIX
from kinestream_schemas.recognitions import Kind
from kinestream_schemas.topics import MOVEMENTS

TIMEOUT_S = 60.0  # For all the events together, from the time that the services are ready.


def demo(
    broker: Annotated[str | None, flag("--broker", "local, or HOST:PORT. [default: none]", metavar="BROKER")] = None,
    data: Annotated[
        Path | None, flag("--data", "Where to make its scratch folder. No library is touched.", metavar="DIR")
    ] = None,
    serve: Annotated[bool, flag("--serve", "Stay up afterward, with the console, on loopback.")] = False,
    port: Port = GATEWAY_PORT,
) -> None:
    with TemporaryDirectory(prefix="kinestream-demo-", dir=data if data and data.is_dir() else None) as scratch:
        work = _run_demo(Path(scratch), None if broker == NO_BROKER else broker, port if serve else None)
        run_async(work, until_stopped=serve)


async def _run_demo(scratch: Path, broker: str | None, port: int | None) -> None:
    """With a `port`, the gateway serves there, and the system stays up."""
    samples = Samples.drawn()
    x, y, _ = zip(*DEFAULT_TABLE.rows, strict=True)

    async with AsyncExitStack() as stack:
        bus, services = await stack.enter_async_context(_scratch_system(scratch, broker, samples.examples))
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
            await announce_and_wait(RunningSystem(bus, url, broker))


async def _perform(
    client: Client, stream: str, kind: Kind, recording: Trajectory | VideoSource, labels: Iterable[str]
) -> None:
    async with aclosing(client.subscribe(stream, kind)) as events:
        await client.publish(stream, recording, end=True)
        for expected in labels:
            show(event := await anext(events))
            if event.label != expected:
                raise KinestreamError(f"the demo drew a {expected}, and heard {event.label}")


async def _recall(client: Client, camera: str, video: VideoSource) -> None:
    """Shows what the object recalls, and then what the gesture recalls. Closing the client ends the subscriptions."""
    hand = camera + OBJECT_SUFFIX
    forward = client.subscribe(camera, "object"), client.associations(camera)
    backward = client.subscribe(hand, "gesture"), client.associations(hand)
    await client.publish(camera, video, end=True)
    for events, associations in (forward, backward):
        show(await anext(events))
        show(await anext(associations))


@asynccontextmanager
async def _scratch_system(
    scratch: Path, broker: str | None, examples: list[LabelledRecording]
) -> AsyncIterator[tuple[Broker, Monitored]]:
    """A running system that has been taught the examples. It leaves no topics behind on a shared broker."""

    async def prepare(bus: Bus) -> None:
        await teach(Client(bus), examples)
        print_status(
            f"Taught {EXAMPLES_PER_GESTURE} drawn examples each of {', '.join(SHAPES)} and drink, in a scratch library;"
        )
        print_status(f"a drawn figure's {', '.join(ACTIONS)}, each filmed from {len(TAUGHT_FROM_DEG)} sides;")
        print_status(f"and the fact that a cup is a white rectangle, and goes with drink.\n{STARTING}")

    if broker is None:
        await prepare(embedded := Embedded(scratch))
        async with embedded.serving():
            yield embedded, embedded
        return
    target = Target(scratch, broker, f"kinestream-demo-{uuid4().hex[:8]}")
    async with target.cluster() as cluster:
        try:
            async with aclosing(KafkaBus(cluster)) as bus:
                await prepare(bus)
                async with (services := supervisor(target, cluster, Options())).serving():
                    yield bus, services
        finally:
            if broker != LOCAL:
                await delete_topics(cluster)
