"""A real Apache Kafka on loopback, whose topics live in a data folder."""

import asyncio
import logging
import os
from asyncio.subprocess import STDOUT, Process
from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import AsyncFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from kinestream.addresses import LOOPBACK
from kinestream.errors import BrokerError
from kinestream.launcher.kafka_distribution import java_command, output_of
from kinestream.launcher.processes import child, free_port
from kinestream.library.data_folder import DataFolder
from kinestream.library.private_files import make_private_folder
from kinestream.tasks import running
from kinestream.transport.kafka.cluster import Cluster
from kinestream_schemas.topics import DEFAULT_PARTITIONS

DEFAULT_PORT = 9092  # Kafka's usual port, which other clients try by default.
START_TIMEOUT_S = 120.0  # A start takes seconds, but much longer on a busy machine.
POLL_S = 0.1  # How often to ask whether the broker is up.
IDENTITY_FILE = "topics/meta.properties"  # Kafka keeps its cluster id here.
JAVA_OPTIONS = ["-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true"]
PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:{controller_port}
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller_port}
advertised.listeners=PLAINTEXT://{host}:{port}
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
log.dirs=topics
num.partitions={partitions}
offsets.topic.num.partitions=4
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
"""

log = logging.getLogger(__name__)


@asynccontextmanager
async def local_broker(folder: DataFolder, port: int | None = None, may_start: bool = True) -> AsyncIterator[str]:
    """Yields the address of the folder's broker: the one that is running, or one that stops on leaving.

    With no port it takes 9092, or any other if that is taken.
    """
    make_private_folder(home := folder.kafka.absolute())
    lock, address_file = FileLock(folder.kafka_lock, blocking=False), home / "address"
    while not _acquired(lock):
        with suppress(FileNotFoundError):
            if (address := address_file.read_text()) and await _is_own_broker(address, home):
                break
        await asyncio.sleep(POLL_S)
    if not lock.is_locked:
        if port and address != f"{LOOPBACK}:{port}":
            raise BrokerError(f"the Kafka of {folder.path} is already running, at {address}")
        yield address
        return
    try:
        address_file.unlink(missing_ok=True)
        if not may_start:
            raise BrokerError(f"the Kafka of {folder.path} is not running; start `kinestream up --broker local`")
        async with _started(home, port) as address:
            address_file.write_text(address)
            folder.make_private()
            yield address
    finally:
        lock.release()


def _acquired(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire()
    return lock.is_locked


@asynccontextmanager
async def _started(home: Path, wanted_port: int | None) -> AsyncIterator[str]:
    java, log_file = [*await java_command(), *JAVA_OPTIONS], home / "kafka.log"
    async with AsyncExitStack() as stack:
        # Kafka binds its port seconds after we choose it. Two that start at once would choose the same one.
        async with AsyncFileLock(user_cache_path("kinestream", ensure_exists=True) / "starting.lock"):
            address = await _prepare(java, home, wanted_port)
            output = stack.enter_context(log_file.open("wb"))
            command = [*java, "kafka.Kafka", "server.properties"]
            kafka = await stack.enter_async_context(child(command, cwd=home, stdout=output, stderr=STDOUT))
            await stack.enter_async_context(running(_fail_on_exit(kafka, log_file)))
            try:
                async with asyncio.timeout(START_TIMEOUT_S):
                    while not await _is_own_broker(address, home):
                        await asyncio.sleep(POLL_S)
            except TimeoutError:
                raise BrokerError(f"Kafka did not start in {START_TIMEOUT_S:.0f} s; see {log_file}") from None
        yield address


async def _prepare(java: list[str], home: Path, wanted_port: int | None) -> str:
    """Writes the broker's settings, formats its storage the first time, and returns its address."""
    port = free_port(DEFAULT_PORT if wanted_port is None else wanted_port)
    if wanted_port and port != wanted_port:
        raise BrokerError(f"port {wanted_port} is taken; choose another --port")
    settings = {"host": LOOPBACK, "port": port, "controller_port": free_port(), "partitions": DEFAULT_PARTITIONS}
    (home / "server.properties").write_text(PROPERTIES.format(**settings))
    log.info("Starting Apache Kafka at %s:%d, with its topics in %s", LOOPBACK, port, home)
    if not (home / IDENTITY_FILE).exists():
        cluster_id = urlsafe_b64encode(b"\1" + uuid4().bytes[1:]).decode().rstrip("=")  # Never starts with "-".
        command = [*java, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", "server.properties"]
        formatted, printed = await output_of(command, cwd=home)
        if not formatted:
            raise BrokerError(f"Kafka could not prepare {home}: {printed.partition(os.linesep)[0]}")
    return f"{LOOPBACK}:{port}"


async def _is_own_broker(address: str, home: Path) -> bool:
    """Whether this folder's Kafka answers there. Another broker must never be given the folder's library."""
    cluster_id = None
    with suppress(BrokerError):
        cluster_id = await Cluster(address).identity()
    return cluster_id is not None and f"cluster.id={cluster_id}" in (home / IDENTITY_FILE).read_text()


async def _fail_on_exit(kafka: Process, log_file: Path) -> None:
    raise BrokerError(f"Kafka stopped with exit code {await kafka.wait()}; see {log_file}")
