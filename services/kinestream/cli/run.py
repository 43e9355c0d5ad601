"""`run`: one service on Kafka. It is apart from `up`, so that a service's process imports no other service."""

from typing import Annotated

import typer

from kinestream.cli.flags import GATEWAY_PORT, GatewayFlags, MaxLag, MethodFlags, TargetFlags, TopicFlags, flag
from kinestream.cli.loop import run_async
from kinestream.errors import InputError
from kinestream.launcher.workers import run_gateway, run_stage
from kinestream.registry import SERVICES

GATEWAY = "gateway"


def run(
    service: Annotated[str, typer.Argument(help=f"One of {', '.join(SERVICES)}, {GATEWAY}.")],
    connection: TargetFlags,
    methods: MethodFlags,
    gateway: GatewayFlags,
    topics: TopicFlags,
    port: Annotated[
        int | None,
        flag("--port", f"Where it listens. [default: {GATEWAY_PORT} for the gateway, else any]", min=0, max=65_535),
    ] = None,
    max_lag: MaxLag = None,
) -> None:
    if service not in (*SERVICES, GATEWAY):
        raise InputError(f"there is no service {service!r}; choose from {', '.join(SERVICES)}, {GATEWAY}")
    target = connection.target(topics)
    options = methods.options(target, max_lag)
    if service == GATEWAY:
        work = run_gateway(target, options, gateway.access(target.token), GATEWAY_PORT if port is None else port)
    else:
        work = run_stage(service, target, options, gateway.host, port or 0)
    run_async(work, until_stopped=True, service=service)
