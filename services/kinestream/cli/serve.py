"""`up`, `run` and `broker`: the commands that stay running."""

from typing import Annotated

import typer

from kinestream.cli.flags import Data, GatewayFlags, MaxLag, MethodFlags, Port, TargetFlags, TopicFlags, flag
from kinestream.errors import InputError
from kinestream.registry import SERVICES, services_named

GATEWAY, GATEWAY_PORT = "gateway", 8080


def up(
    place: TargetFlags,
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
    """Run every service and the console. With no broker they share this process; `--broker local` starts Kafka."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.systems import serve_embedded, serve_supervised
    from kinestream.cli.target import Target

    where, access = Target.of(place, topics, follow=False), gateway.access(place.token)
    if stdin and where.broker:
        raise InputError("--stdin is for the embedded runtime; with a broker, use `kinestream publish`")
    options = where.options(methods, max_lag)
    chosen = [s.name for s in services_named(map(str.strip, services.split(",")) if services else SERVICES)]
    with where.occupied():
        if where.broker:
            work = serve_supervised(where, chosen, options, access, port)
        else:
            work = serve_embedded(where, chosen, options, access, port, stdin)
        run_async(work, until_stopped=True, service="up")


def run(
    service: Annotated[str, typer.Argument(help=f"One of {', '.join(SERVICES)}, {GATEWAY}.")],
    place: TargetFlags,
    methods: MethodFlags,
    gateway: GatewayFlags,
    topics: TopicFlags,
    port: Annotated[
        int | None,
        flag("--port", f"Where it listens. [default: {GATEWAY_PORT} for the gateway, else any]", min=0, max=65_535),
    ] = None,
    max_lag: MaxLag = None,
) -> None:
    """Run one service on Kafka. Replicas share its partitions."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.workers import run_gateway, run_stage

    if service not in (*SERVICES, GATEWAY):
        raise InputError(f"there is no service {service!r}; choose from {', '.join(SERVICES)}, {GATEWAY}")
    where = Target.of(place, topics)
    options = where.options(methods, max_lag)
    if service == GATEWAY:
        work = run_gateway(where, options, gateway.access(place.token), GATEWAY_PORT if port is None else port)
    else:
        work = run_stage(service, where, options, gateway.host, port or 0)
    run_async(work, until_stopped=True, service=service)


def broker(data: Data = None, port: Port = 9092) -> None:
    """Run only a local Apache Kafka. It listens on loopback, and its topics are in the data folder."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import result
    from kinestream.tasks import forever

    async def serve() -> None:
        async with Target.of(TargetFlags(data, broker="local"), follow=False).cluster(port=port) as cluster:
            address = cluster.address
            result({"ready": True, "broker": address}, f"Kafka is ready at {address}. Ctrl-C stops it.")
            await forever()

    run_async(serve(), until_stopped=True)
