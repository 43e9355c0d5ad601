"""Which library and broker a command works on."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from kinestream.cli.flags import MethodFlags, TargetFlags, TopicFlags
from kinestream.errors import BrokerError, InputError
from kinestream.library.data_folder import LOCAL, DataFolder, SavedConnection
from kinestream.transport.bus import Bus
from kinestream.transport.kafka.security import Security
from kinestream_schemas.topics import DEFAULT_PREFIX

if TYPE_CHECKING:
    from kinestream.stage import Options
    from kinestream.transport.kafka.cluster import Cluster

NONE = "none"
UP_LOCK, LOCK_WAIT_S = "up.lock", 0.2  # another command may be trying it, to see whether `up` runs


@dataclass(frozen=True)
class Target:
    data: Path
    broker: str | None  # None: the folder's own library
    prefix: str
    remembered: bool = False
    url: str | None = None  # a gateway to go through
    token: str | None = field(default=None, repr=False)
    security: Security = field(default_factory=Security)
    topics: TopicFlags = field(default_factory=TopicFlags)

    @classmethod
    def of(cls, flags: TargetFlags, topics: TopicFlags | None = None, follow: bool = True) -> Self:
        data = (flags.data or user_data_path("kinestream")).expanduser()
        if data.exists() and not data.is_dir():
            raise InputError(f"--data must be a folder, and {data} is a file")
        (folder := DataFolder(data)).make_private()
        last = folder.saved_connection() if follow else SavedConnection()
        broker = flags.broker or last.broker
        is_same_library = broker == last.broker or (broker in (NONE, LOCAL) and not last.is_remote)
        prefix = flags.prefix or (last.prefix if is_same_library else DEFAULT_PREFIX)
        given = {f.name: value for f in fields(Security) if (value := getattr(flags, f.name)) is not None}
        chosen: dict[str, Any] = {**(last.security if broker == last.broker else {}), **given}
        broker, topics = None if broker == NONE else broker, topics or TopicFlags()
        return cls(data, broker, prefix, not flags.broker, flags.url, flags.token, Security(**chosen), topics)

    @property
    def folder(self) -> DataFolder:
        return DataFolder(self.data, self.prefix)

    def options(self, methods: MethodFlags, max_lag_s: float | None = None) -> "Options":
        from kinestream.stage import Options

        return Options(methods.method, methods.saliency, methods.provider, self.folder.models, max_lag_s)

    def security_flags(self) -> dict[str, str | bool]:
        """Those that are set, with whole paths."""
        values = ((f.name, getattr(self.security, f.name)) for f in fields(Security))
        return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in values if value}

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Held by `up`: a second one would send the folder's commands away from the first."""
        self.folder.create()
        try:
            lock = FileLock(self.data / UP_LOCK, timeout=LOCK_WAIT_S).acquire()
        except Timeout:
            raise InputError(f"`kinestream up` is already running on {self.data}") from None
        with lock:
            yield

    def remember(self, url: str) -> None:
        security = {name: value for name, value in self.security_flags().items() if name != "password"}
        self.folder.save_connection(SavedConnection(broker=self.broker, prefix=self.prefix, security=security, url=url))

    @asynccontextmanager
    async def cluster(self, live: bool = True, port: int | None = None) -> AsyncIterator["Cluster"]:
        """If the broker is the folder's own and is not running, it is started for as long as the block.

        But work that is `live` is pointless without the services, so for that it starts only when asked by name.
        """
        from kinestream.transport.kafka.cluster import Cluster

        def cluster_at(address: str, prefix: str) -> Cluster:
            return Cluster(address, prefix, self.topics.partitions, self.topics.replication_factor, self.security)

        if self.broker is None:
            raise InputError("this needs Kafka; start `kinestream up --broker local`, or give --broker HOST:PORT")
        if self.broker == LOCAL:
            from kinestream.launcher.folder_broker import folder_broker

            async with folder_broker(self.folder, cluster_at, port, not (live and self.remembered)) as cluster:
                yield cluster
            return
        try:
            yield cluster_at(self.broker, self.prefix)
        except BrokerError as error:
            if self.remembered and not live:
                raise BrokerError(f"{error} (`up` last used it; --broker none uses the folder's library)") from error
            raise

    @asynccontextmanager
    async def bus(self, live: bool = False) -> AsyncIterator[Bus]:
        """For the library, wherever it is. If `live`, for a running system's topics too."""
        if self.url or (live and not self.broker):
            from kinestream.transport.remote import Remote

            async with aclosing(Remote(self.url or self._own_gateway(), self.token)) as remote:
                yield remote
        elif self.broker and (live or self.broker != LOCAL or _is_held(self.folder.kafka_lock)):
            from kinestream.transport.kafka.bus import KafkaBus

            async with self.cluster(live=live) as cluster, aclosing(KafkaBus(cluster)) as bus:
                yield bus
        else:
            from kinestream.runtime.embedded import Embedded

            yield Embedded(self.data, prefix=self.prefix)

    def _own_gateway(self) -> str:
        """Only while `up` runs on this folder. Later, another system may have that port."""
        last = self.folder.saved_connection()
        if not (last.url and _is_held(self.data / UP_LOCK)):
            raise InputError("this needs a running system; start `kinestream up`, or give --url or --broker")
        if last.prefix != self.prefix:
            raise InputError(f"the system that runs on {self.data} has the prefix {last.prefix}, not {self.prefix}")
        return last.url


def _is_held(lock_file: Path) -> bool:
    if not lock_file.parent.is_dir():
        return False
    with suppress(Timeout), FileLock(lock_file, blocking=False):
        return False
    return True
