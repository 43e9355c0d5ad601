"""Which library and broker a command works on."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from kinestream.cli.flags import PlaceFlags, TopicFlags
from kinestream.errors import BrokerError, InputError
from kinestream.library.whereabouts import Whereabouts
from kinestream.runtime.bus import Bus
from kinestream.runtime.kafka.security import Security
from kinestream_schemas.topics import DEFAULT_PREFIX

if TYPE_CHECKING:
    from kinestream.runtime.kafka.cluster import Cluster

LOCAL, NONE = "local", "none"
UP_LOCK, LOCK_WAIT_S = "up.lock", 0.2  # another command may be trying it, to see whether `up` runs


@dataclass(frozen=True)
class Place:
    data: Path
    broker: str | None  # None: the folder's own library
    prefix: str
    remembered: bool = False
    url: str | None = None  # a gateway to go through
    token: str | None = field(default=None, repr=False)
    security: Security = field(default_factory=Security)
    topics: TopicFlags = field(default_factory=TopicFlags)

    @classmethod
    def of(cls, flags: PlaceFlags, topics: TopicFlags | None = None, follow: bool = True) -> Self:
        data = (flags.data or user_data_path("kinestream")).expanduser()
        if data.exists() and not data.is_dir():
            raise InputError(f"--data must be a folder, and {data} is a file")
        last = Whereabouts.read(data) if follow else Whereabouts()
        broker = flags.broker or last.broker
        prefix = flags.prefix or (last.prefix if broker == last.broker else DEFAULT_PREFIX)
        given = {f.name: value for f in fields(Security) if (value := getattr(flags, f.name)) is not None}
        chosen: dict[str, Any] = {**(last.security if broker == last.broker else {}), **given}
        broker, topics = None if broker == NONE else broker, topics or TopicFlags()
        return cls(data, broker, prefix, not flags.broker, flags.url, flags.token, Security(**chosen), topics)

    def security_flags(self) -> dict[str, str | bool]:
        """Those that are set, with whole paths."""
        values = ((f.name, getattr(self.security, f.name)) for f in fields(Security))
        return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in values if value}

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Held by `up`: a second one would send the folder's commands away from the first."""
        self.data.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.data / UP_LOCK, timeout=LOCK_WAIT_S).acquire()
        except Timeout:
            raise InputError(f"`kinestream up` is already running on {self.data}") from None
        with lock:
            yield

    def remember(self, url: str) -> None:
        security = {name: value for name, value in self.security_flags().items() if name != "password"}
        Whereabouts(broker=self.broker, prefix=self.prefix, security=security, url=url).write(self.data)

    @asynccontextmanager
    async def cluster(self, live: bool = True) -> AsyncIterator["Cluster"]:
        """If the broker is the folder's own and is not running, it is started for as long as the block.

        But work that is `live` is pointless without the services, so for that it starts only when asked by name.
        """
        from kinestream.runtime.kafka.cluster import Cluster
        from kinestream.runtime.kafka.local import local_broker

        if self.broker is None:
            raise InputError("this needs Kafka; start `kinestream up --broker local`, or give --broker HOST:PORT")
        own = local_broker(self.data, may_start=not (live and self.remembered))
        async with own if self.broker == LOCAL else nullcontext(self.broker) as address:
            try:
                yield Cluster(
                    address, self.prefix, self.topics.partitions, self.topics.replication_factor, self.security
                )
            except BrokerError as error:
                if self.remembered and not live:
                    raise BrokerError(
                        f"{error} (`up` last used it; --broker none uses the folder's library)"
                    ) from error
                raise

    @asynccontextmanager
    async def bus(self, live: bool = False) -> AsyncIterator[Bus]:
        """For the library, wherever it is. If `live`, for a running system's topics too."""
        if self.url or (live and not self.broker):
            from kinestream.runtime.remote import Remote

            async with aclosing(Remote(self.url or self._own_gateway(), self.token)) as remote:
                yield remote
        elif self.broker:
            from kinestream.runtime.kafka.bus import KafkaBus

            async with self.cluster(live=live) as cluster, aclosing(KafkaBus(cluster)) as bus:
                yield bus
        else:
            from kinestream.runtime.embedded import Embedded

            yield Embedded(self.data)

    def _own_gateway(self) -> str:
        """Only while `up` runs on this folder: later another system may have that port."""
        if url := Whereabouts.read(self.data).url:
            with suppress(Timeout), FileLock(self.data / UP_LOCK, blocking=False):
                url = None
        if url:
            return url
        raise InputError("this needs a running system; start `kinestream up`, or give --url or --broker")
