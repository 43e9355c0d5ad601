"""Starts a whole system, as `up` does: the gateway and the services, on Kafka or all in this process."""

import logging
import os
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from pydantic_core import from_json

from kinestream.addresses import LOOPBACK
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.launcher.supervisor import Supervisor
from kinestream.launcher.target import Target, variable_for
from kinestream.library.data_folder import LOCAL
from kinestream.library.folder_library import FolderLibrary
from kinestream.plurals import counted
from kinestream.records import ProducerRecord
from kinestream.registry import SERVICES
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.tasks import in_background
from kinestream.transport.bus import Broker, Bus
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.topics import TRAJECTORIES

STARTING = "Starting the services. The first start on a machine compiles their kernels, in about 20 s."
STDIN_READ_BYTES = 65_536  # A Linux pipe holds this much.
STDIN_READS_AHEAD = 4  # After so many unprocessed reads, the pipe fills up and its writer has to wait.

log = logging.getLogger(__name__)


class RunningSystem(NamedTuple):
    bus: Broker
    url: str  # The gateway's.
    broker: str | None  # Kafka's address, or None if the services are embedded.


@asynccontextmanager
async def run_system(
    target: Target, names: list[str], options: Options, access: Access, port: int
) -> AsyncIterator[RunningSystem]:
    """Enters once the named services are ready. The gateway starts first, so that it can report on their start."""
    async with (
        _open_runtime(target, names, options) as (bus, services, broker),
        serve_gateway(bus, services, access, port, options) as url,
    ):
        if target.broker not in (None, LOCAL):
            await _warn_of_unshared_entries(target, bus)
        target.remember(url)
        log.info(STARTING)
        async with services.serving():
            yield RunningSystem(bus, url, broker)


@asynccontextmanager
async def _open_runtime(
    target: Target, names: list[str], options: Options
) -> AsyncIterator[tuple[Broker, Embedded | Supervisor, str | None]]:
    """The bus, the services, which are not started yet, and Kafka's address."""
    if target.broker is None:
        embedded = Embedded(target.data, options, target.prefix, names)
        yield embedded, embedded, None
        return
    async with target.cluster() as cluster, aclosing(KafkaBus(cluster)) as bus:
        yield bus, supervisor(target, cluster, options, names), cluster.address


def supervisor(target: Target, cluster: Cluster, options: Options, services: Iterable[str] = SERVICES) -> Supervisor:
    """A supervisor that runs each of these services as `kinestream run`."""

    def command(service: str, port: int) -> list[str]:
        flags = {
            "data": target.data,
            "broker": cluster.address,
            "prefix": cluster.prefix,
            "host": LOOPBACK,
            "port": port,
        }
        flags |= {"method": options.method, "saliency": options.saliency, "provider": options.provider}
        return [sys.executable, "-P", "-m", "kinestream", "run", service, *(f"--{k}={v}" for k, v in flags.items())]

    # Other users can read a command line, so what may be secret goes in the environment.
    passed = {**target.security_flags(), "max_lag": options.max_lag_s, "replication_factor": cluster.replicas}
    variables = {variable_for(name): str(value) for name, value in passed.items() if value is not None}
    return Supervisor(command, os.environ | variables, services)


async def _warn_of_unshared_entries(target: Target, bus: Bus) -> None:
    """A cluster is shared with other people, so nothing of the folder's goes there unless the user sends it."""
    own, served = FolderLibrary(target.folder).read(), await bus.library()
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


async def feed_from_stdin(system: Embedded) -> None:
    """Sends each line of standard input to `trajectories`, and returns once the services have finished the last."""
    async for lines in _stdin_lines():
        await system.send([ProducerRecord(TRAJECTORIES, _stream_key(line), line) for line in lines if line.strip()])
    await system.flush()


def _stream_key(line: bytes) -> bytes:
    """A line's `stream` field. The services report whatever else is wrong with it."""
    try:
        return str(from_json(line)["stream"]).encode()
    except (ValueError, KeyError, TypeError):
        return b"stdin"


async def _stdin_lines() -> AsyncIterator[list[bytes]]:
    """Batches of whole lines, each with as many as have arrived."""
    rest = b""
    async for chunks in in_background(
        iter(lambda: os.read(sys.stdin.fileno(), STDIN_READ_BYTES), b""), STDIN_READS_AHEAD
    ):
        *lines, rest = (rest + b"".join(chunks)).split(b"\n")
        rest = rest[: MAX_RECORD_BYTES + 1]  # This bounds memory, and the line is still refused as too long.
        yield lines
    yield [rest]
