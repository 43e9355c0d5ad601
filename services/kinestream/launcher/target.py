"""Which library and broker a command works on, and how it connects to them.

A command reaches a library in one of three ways: through a gateway, on Kafka, or in the data folder. The clients for
the first two each take about 0.1 s to import, so each way is imported only once it has been chosen.
"""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from kinestream.errors import BrokerError, InputError
from kinestream.library.data_folder import LOCAL, DataFolder, SavedConnection
from kinestream.transport.bus import Bus
from kinestream.transport.kafka.security import Security
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX

if TYPE_CHECKING:
    from kinestream.transport.kafka.cluster import Cluster

NO_BROKER = "none"  # The value of --broker that chooses the folder's own library.
UP_LOCK = "up.lock"  # The file in the data folder that `up` holds locked while it runs.
LOCK_WAIT_S = 0.2  # Another command may hold that lock for a moment, to find out whether `up` is running.


def variable_for(flag: str) -> str:
    """The environment variable that stands for a flag.

    >>> variable_for("--y-down/--y-up"), variable_for("max_lag")
    ('KINESTREAM_Y_DOWN', 'KINESTREAM_MAX_LAG')
    """
    return "KINESTREAM_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()


@dataclass(frozen=True)
class Target:
    data: Path
    broker: str | None  # An address, or LOCAL for the folder's own Kafka. With None, the library is the folder's.
    prefix: str
    broker_is_implicit: bool = False  # Whether the broker came from the saved connection, and not from the user.
    url: str | None = None  # A gateway to go through.
    token: str | None = field(default=None, repr=False)
    security: Security = field(default_factory=Security)
    partitions: int = DEFAULT_PARTITIONS  # This and the replication factor apply to topics that do not exist yet.
    replication_factor: int | None = None

    @classmethod
    def resolve(
        cls,
        data: Path | None,
        broker: str | None,
        prefix: str | None,
        security: Mapping[str, Any],
        use_saved: bool = True,
        **others: Any,
    ) -> Self:
        """Fills in what the user did not give from the connection that `up` last saved in the folder.

        The saved prefix and login belong to the saved broker, so they are not used for another one.
        """
        data = (data or user_data_path("kinestream")).expanduser()
        if data.exists() and not data.is_dir():
            raise InputError(f"--data must be a folder, and {data} is a file")
        (folder := DataFolder(data)).make_private()
        saved = folder.saved_connection() if use_saved else SavedConnection()
        chosen = broker or saved.broker
        is_same_library = chosen == saved.broker or (chosen in (NO_BROKER, LOCAL) and not saved.is_remote)
        login: dict[str, Any] = {**(saved.security if chosen == saved.broker else {}), **security}
        return cls(
            data,
            broker=None if chosen == NO_BROKER else chosen,
            prefix=prefix or (saved.prefix if is_same_library else DEFAULT_PREFIX),
            broker_is_implicit=not broker,
            security=Security(**login),
            **others,
        )

    @property
    def folder(self) -> DataFolder:
        return DataFolder(self.data, self.prefix)

    def security_flags(self) -> dict[str, str | bool]:
        """The security settings that are set. Paths are made absolute, for a process in another directory."""
        values = ((f.name, getattr(self.security, f.name)) for f in fields(Security))
        return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in values if value}

    @contextmanager
    def locked_for_up(self) -> Iterator[None]:
        """Allows one `up` for each folder. A second would overwrite the connection that the first one saved."""
        self.folder.create()
        try:
            lock = FileLock(self.data / UP_LOCK, timeout=LOCK_WAIT_S).acquire()
        except Timeout:
            raise InputError(f"`kinestream up` is already running on {self.data}") from None
        with lock:
            yield

    def remember(self, url: str) -> None:
        """Saves this connection, without its password, as the default for later commands on the folder."""
        security = {name: value for name, value in self.security_flags().items() if name != "password"}
        self.folder.save_connection(SavedConnection(broker=self.broker, prefix=self.prefix, security=security, url=url))

    @asynccontextmanager
    async def cluster(self, live: bool = True, port: int | None = None) -> AsyncIterator["Cluster"]:
        """The Kafka cluster. If that is the folder's own and is not running, it is started for the length of the block.

        `live` work needs the services too, so for such work Kafka is started only if the user asked for it by name.
        """
        from kinestream.transport.kafka.cluster import Cluster

        def cluster_at(address: str, prefix: str) -> Cluster:
            return Cluster(address, prefix, self.partitions, self.replication_factor, self.security)

        if self.broker is None:
            raise InputError("this needs Kafka; start `kinestream up --broker local`, or give --broker HOST:PORT")
        if self.broker == LOCAL:
            from kinestream.launcher.folder_broker import folder_broker

            async with folder_broker(self.folder, cluster_at, port, not (live and self.broker_is_implicit)) as cluster:
                yield cluster
            return
        try:
            yield cluster_at(self.broker, self.prefix)
        except BrokerError as error:
            if self.broker_is_implicit and not live:
                raise BrokerError(f"{error} (`up` last used it; --broker none uses the folder's library)") from error
            raise

    @asynccontextmanager
    async def bus(self, live: bool = False) -> AsyncIterator[Bus]:
        """A bus that reaches the library, wherever it is. If `live`, it also reaches a running system's topics."""
        if self.url or (live and not self.broker):
            from kinestream.transport.remote import GatewayBus

            async with aclosing(GatewayBus(self.url or self._own_gateway(), self.token)) as remote:
                yield remote
        elif self.broker and (live or self.broker != LOCAL or _is_held(self.folder.kafka_lock)):
            from kinestream.transport.kafka.bus import KafkaBus

            async with self.cluster(live=live) as cluster, aclosing(KafkaBus(cluster)) as bus:
                yield bus
        else:
            from kinestream.runtime.embedded import Embedded

            yield Embedded(self.data, prefix=self.prefix)

    def _own_gateway(self) -> str:
        """The saved URL, but only while `up` runs on this folder, since another system may take that port later."""
        saved = self.folder.saved_connection()
        if not (saved.url and _is_held(self.data / UP_LOCK)):
            raise InputError("this needs a running system; start `kinestream up`, or give --url or --broker")
        if saved.prefix != self.prefix:
            raise InputError(f"the system that runs on {self.data} has the prefix {saved.prefix}, not {self.prefix}")
        return saved.url


def _is_held(lock_file: Path) -> bool:
    if not lock_file.parent.is_dir():
        return False
    with suppress(Timeout), FileLock(lock_file, blocking=False):
        return False
    return True
