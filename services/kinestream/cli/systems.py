"""Whole systems, as `up` and `demo` start them."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, aclosing

from pydantic_core import from_json

from kinestream.addresses import LOOPBACK
from kinestream.cli.flags import variable_for
from kinestream.cli.target import Target
from kinestream.cli.terminal import counted, result
from kinestream.cli.watch import print_records
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.launcher.supervisor import Supervisor
from kinestream.library.data_folder import LOCAL
from kinestream.library.folder_library import FolderLibrary
from kinestream.records import ProducerRecord
from kinestream.registry import SERVICES
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.tasks import forever, in_background, running
from kinestream.transport.bus import Bus
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.topics import RECOGNITIONS, TRAJECTORIES

STARTING = "Starting the services. The first start on a machine compiles their kernels, in about 20 s."

log = logging.getLogger(__name__)


def supervisor(place: Target, cluster: Cluster, options: Options, services: Iterable[str] = SERVICES) -> Supervisor:
    def command(service: str, port: int) -> list[str]:
        flags = {
            "data": place.data,
            "broker": cluster.address,
            "prefix": cluster.prefix,
            "host": LOOPBACK,
            "port": port,
        }
        flags |= {"method": options.method, "saliency": options.saliency, "provider": options.provider}
        return [sys.executable, "-P", "-m", "kinestream", "run", service, *(f"--{k}={v}" for k, v in flags.items())]

    # Other users can read a command line, so what may be secret goes in the environment.
    passed = {**place.security_flags(), "max_lag": options.max_lag_s, "replication_factor": cluster.replicas}
    variables = {variable_for(name): str(value) for name, value in passed.items() if value is not None}
    return Supervisor(command, os.environ | variables, services)


async def serve_supervised(place: Target, names: list[str], options: Options, access: Access, port: int) -> None:
    async with place.cluster() as cluster, aclosing(KafkaBus(cluster)) as bus:
        services = supervisor(place, cluster, options, names)
        async with serve_gateway(bus, services, access, port, options) as url:
            if place.broker != LOCAL:
                await _mention_own_library(place, bus)
            place.remember(url)
            log.info(STARTING)
            async with services.serving():
                await announce(bus, url, cluster.address)
                await forever()


async def serve_embedded(
    place: Target, names: list[str], options: Options, access: Access, port: int, from_stdin: bool
) -> None:
    system = Embedded(place.data, options, place.prefix, names)
    listener = await system.listen(RECOGNITIONS)
    async with serve_gateway(system, system, access, port, options) as url, AsyncExitStack() as stack:
        place.remember(url)
        log.info(STARTING)
        await stack.enter_async_context(system.serving())
        if not from_stdin:
            await announce(system, url, broker=None)
            await forever()
        async with running(print_records(listener, RECOGNITIONS)):
            async for lines in _stdin_lines():
                await system.send(
                    [ProducerRecord(TRAJECTORIES, _stream_key(line), line) for line in lines if line.strip()]
                )
            await system.flush()
            await asyncio.sleep(0)  # the printer empties its queue in one turn


async def _mention_own_library(place: Target, bus: Bus) -> None:
    """A cluster is shared with other people, so nothing of the folder's goes there unless the user sends it."""
    own, served = FolderLibrary(place.folder).read(), await bus.library()
    missing = {
        "example": own.recordings.keys() - served.recordings.keys(),
        "fact": own.facts.keys() - served.facts.keys(),
    }
    if lacking := " and ".join(counted(len(ids), noun) for noun, ids in missing.items() if ids):
        log.warning(
            "The folder's own library has %s that the services will not see. To add "
            "them: `kinestream library export --broker none FILE`, then `kinestream library import FILE`",
            lacking,
        )


async def announce(bus: Bus, url: str, broker: str | None) -> None:
    examples = len((await bus.library()).recordings)
    text = f"Ready, with {counted(examples, 'example')} in {bus.where}. The console is at {url}. Ctrl-C stops it."
    result({"ready": True, "broker": broker, "url": url, "examples": examples}, text)


def _stream_key(line: bytes) -> bytes:
    """A line's `stream` field. The services report whatever else is wrong with it."""
    try:
        return str(from_json(line)["stream"]).encode()
    except (ValueError, KeyError, TypeError):
        return b"stdin"


async def _stdin_lines() -> AsyncIterator[list[bytes]]:
    """Whole lines, as many as have arrived."""
    rest = b""
    async for chunks in in_background(iter(lambda: os.read(sys.stdin.fileno(), 65_536), b""), ahead=4):
        *lines, rest = (rest + b"".join(chunks)).split(b"\n")
        rest = rest[: MAX_RECORD_BYTES + 1]  # enough to be refused
        yield lines
    yield [rest]
