"""`up`, which runs a whole system, and `broker`, which runs only a local Kafka."""

import asyncio
from contextlib import aclosing
from typing import Annotated

from kinestream.cli.flags import (
    GATEWAY_PORT,
    Data,
    GatewayFlags,
    MaxLag,
    MethodFlags,
    Port,
    TargetFlags,
    TopicFlags,
    flag,
)
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import result
from kinestream.cli.watch import print_records
from kinestream.errors import InputError
from kinestream.launcher.local_kafka import DEFAULT_PORT
from kinestream.launcher.systems import RunningSystem, feed_from_stdin, run_system
from kinestream.library.data_folder import LOCAL
from kinestream.plurals import counted
from kinestream.registry import SERVICES, services_named
from kinestream.runtime.embedded import Embedded
from kinestream.tasks import forever, running
from kinestream_schemas.topics import RECOGNITIONS


def up(
    connection: TargetFlags,
    methods: MethodFlags,
    gateway: GatewayFlags,
    topics: TopicFlags,
    port: Port = GATEWAY_PORT,
    max_lag: MaxLag = None,
    services: Annotated[
        str | None, flag("--services", "Run only these and the gateway, as in encoder,classifier.", metavar="NAMES")
    ] = None,
    stdin: Annotated[
        bool, flag("--stdin", "With no broker: read points as JSON lines, print events, and stop at the end.")
    ] = False,
) -> None:
    target = connection.target(topics, use_saved=False)
    access, options = gateway.access(target.token), methods.options(target, max_lag)
    if stdin and target.broker:
        raise InputError("--stdin is for the embedded runtime; with a broker, use `kinestream publish`")
    names = [service.name for service in services_named(map(str.strip, services.split(",")) if services else SERVICES)]

    async def serve() -> None:
        async with run_system(target, names, options, access, port) as system:
            await (_print_events_of_stdin(system) if stdin else announce_and_wait(system))

    with target.locked_for_up():
        run_async(serve(), until_stopped=True, service="up")


async def announce_and_wait(system: RunningSystem) -> None:
    """Prints the line that says that the system is ready, and never returns."""
    bus, url, address = system
    examples = len((await bus.library()).recordings)
    text = f"Ready, with {counted(examples, 'example')} in {bus.where}. The console is at {url}. Ctrl-C stops it."
    result({"ready": True, "broker": address, "url": url, "examples": examples}, text)
    await forever()


async def _print_events_of_stdin(system: RunningSystem) -> None:
    assert isinstance(system.bus, Embedded)
    async with (
        aclosing(await system.bus.listen(RECOGNITIONS, from_start=True)) as listener,
        running(print_records(listener, RECOGNITIONS)),
    ):
        await feed_from_stdin(system.bus)
        await asyncio.sleep(0)  # One turn of the event loop is enough to print the events that are still queued.


def broker(data: Data = None, port: Port = DEFAULT_PORT) -> None:
    async def serve() -> None:
        async with TargetFlags(data, LOCAL).target(use_saved=False).cluster(port=port) as cluster:
            address = cluster.address
            result({"ready": True, "broker": address}, f"Kafka is ready at {address}. Ctrl-C stops it.")
            await forever()

    run_async(serve(), until_stopped=True)
