"""Runs a data folder's own Kafka, and keeps its library topics in step with the folder's libraries."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from kinestream.errors import KinestreamError
from kinestream.launcher.local_kafka import local_broker
from kinestream.library.data_folder import DataFolder
from kinestream.library.folder_library import FolderLibrary
from kinestream.library.library import Change
from kinestream.tasks import running
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster

POLL_S = 0.2  # How often to look for changes in the folder, so about how long they take to reach the services.

log = logging.getLogger(__name__)


@asynccontextmanager
async def folder_broker(
    folder: DataFolder, cluster_at: Callable[[str, str], Cluster], port: int | None = None, may_start: bool = True
) -> AsyncIterator[Cluster]:
    """Yields the running broker, which stops on leaving if it was started here.

    `cluster_at` makes a cluster from an address and a prefix.
    """
    folder.create()
    try:
        async with local_broker(folder, port, may_start) as address, AsyncExitStack() as stack:
            publishers = {}
            for system in {folder, *folder.systems_on_kafka()}:
                if system == folder or system.library_file.exists():
                    bus = await stack.enter_async_context(aclosing(KafkaBus(cluster_at(address, system.prefix))))
                    publishers[system] = LibraryPublisher(FolderLibrary(system), bus)
            for (
                system,
                publisher,
            ) in publishers.items():  # Trouble with another prefix's library must not stop this one.
                await (publisher.publish() if system == folder else publisher.publish_or_warn())
            async with running(*(publisher.keep_publishing() for publisher in publishers.values())):
                yield cluster_at(address, folder.prefix)
            await publishers[folder].publish()
    finally:
        await asyncio.to_thread(_erase_forgotten_clips, folder)


class LibraryPublisher:
    """Writes to the topic what `Engine` and others change in the folder. That also merges the topic's changes in."""

    def __init__(self, library: FolderLibrary, bus: KafkaBus) -> None:
        self._library, self._bus, self._loop = library, bus, asyncio.get_running_loop()

    async def publish(self) -> None:
        await asyncio.to_thread(self._library.publish, self._write)

    async def publish_or_warn(self) -> None:
        try:
            await self.publish()
        except (KinestreamError, OSError) as error:
            log.warning("The folder's library and its Kafka may differ for now: %s", error)

    async def keep_publishing(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            await self.publish_or_warn()

    def _write(self, change: Change) -> None:
        asyncio.run_coroutine_threadsafe(self._bus.apply(change), self._loop).result()


def _erase_forgotten_clips(folder: DataFolder) -> None:
    for system in folder.systems_on_kafka():
        try:
            FolderLibrary(system).erase_kafka_copy()
        except (KinestreamError, OSError) as error:
            log.warning("Forgotten clips may still be in %s: %s", system.library_partition, error)
