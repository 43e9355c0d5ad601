"""`up`, `run` and `broker`: the commands that stay running."""

from typing import Annotated

import typer

from kinestream.cli.flags import Data, Host, MethodFlags, Partitions, PlaceFlags, Port, flag
from kinestream.errors import InputError
from kinestream.runtime.services import SERVICES

LOOPBACK = "127.0.0.1"


def up(
    place: PlaceFlags,
    methods: MethodFlags,
    host: Host = LOOPBACK,
    port: Port = 8080,
    partitions: Partitions = 8,
    stdin: Annotated[
        bool, flag("--stdin", "With no broker: read points as JSON lines, print events, and stop at the end.")
    ] = False,
) -> None:
    """Run every service. With no broker they share this process; `--broker local` starts Kafka too."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.systems import serve_embedded, serve_supervised

    where = Place.of(place, follow=False)
    if stdin and where.broker:
        raise InputError("--stdin is for the embedded runtime; with a broker, use `kinestream publish`")
    with where.occupied():
        if where.broker:
            run_async(serve_supervised(where, methods.options(), host, port, partitions), until_stopped=True)
        else:
            run_async(serve_embedded(where, methods.options(), host, port, stdin), until_stopped=True)


def run(
    service: Annotated[str, typer.Argument(help=f"One of {', '.join(SERVICES)}.")],
    place: PlaceFlags,
    methods: MethodFlags,
    host: Host = LOOPBACK,
    port: Port = 0,
    partitions: Partitions = 8,
) -> None:
    """Run one service on Kafka. Replicas share its partitions."""
    import gc
    import logging

    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.runtime.kafka.service import KafkaService
    from kinestream.runtime.services import stage_type
    from kinestream.runtime.status_pages import serve_status
    from kinestream.runtime.tasks import forever

    stage_type(service)
    gc.set_threshold(50_000)  # a batch makes many short-lived objects and no cycles

    async def serve() -> None:
        async with Place.of(place).cluster(partitions) as cluster:
            worker = KafkaService(service, cluster, methods.options())
            async with serve_status(worker, host, port) as bound, worker.serving():
                logging.getLogger(__name__).info("%s is ready; status at http://%s:%d/readyz", service, host, bound)
                logging.getLogger().setLevel(logging.ERROR)  # from here on, the Kafka client's troubles are news
                gc.freeze()
                await forever()

    run_async(serve(), until_stopped=True, service=True)


def broker(data: Data = None, port: Port = 9092) -> None:
    """Run only a local Apache Kafka. It listens on loopback, and its topics are in the data folder."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.terminal import result
    from kinestream.runtime.kafka.local import local_broker
    from kinestream.runtime.tasks import forever

    async def serve() -> None:
        async with local_broker(Place.of(PlaceFlags(data), follow=False).data, port) as address:
            result({"ready": True, "broker": address}, f"Kafka is ready at {address}. Ctrl-C stops it.")
            await forever()

    run_async(serve(), until_stopped=True)
