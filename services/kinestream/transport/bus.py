"""The interface between a client and a running system, whether that is embedded, on Kafka or behind a gateway."""

from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from kinestream.library.library import Change, Library
from kinestream.records import ProducerRecord, Record
from kinestream_schemas.topics import Topic

Offsets = dict[int, int]  # An offset for each partition's number.


class OffsetRange(NamedTuple):
    firsts: Offsets  # The offset of the oldest record that each partition still has.
    ends: Offsets  # The offset that each partition's next record will get.


class Delivery(NamedTuple):
    record: Record
    is_history: bool  # It came before the subscription, and is delivered only so that a repeat of it is recognized.


class Listener(Protocol):
    """A subscription to one topic's raw records."""

    @property
    def may_repeat(self) -> bool:
        """Whether an event may come twice. If not, an id that comes again belongs to a new event."""

    async def receive(self) -> Delivery:
        """Waits for the next record."""

    async def claim(self, record: Record) -> bool:
        """Commits a record for the group. Returns False if it will be delivered again, here or to another member."""

    async def aclose(self) -> None: ...


class Bus(Protocol):
    """Publishes and subscribes to records, and reads and changes the library."""

    @property
    def where(self) -> str:
        """Describes the system, for messages to the user."""

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        """Returns once the system has all the records. Those with the same key stay in order."""

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        """Subscribes. It returns once the starting point is fixed, so no later record is missed."""

    async def library(self, needed: str | None = None) -> Library:
        """The library, with every change that was applied before this call.

        If one kind of entry is `needed`, the other kinds may be left out.
        """

    async def apply(self, change: Change) -> None:
        """Changes the library, and returns once the change is stored."""

    async def aclose(self) -> None: ...


class Broker(Bus, Protocol):
    """A bus whose topics can be read by offset."""

    @property
    def identity(self) -> str:
        """Hexadecimal digits, which differ between brokers whose offsets mean different records.

        It is known once the library has been read.
        """

    async def keep_tidy(self) -> None:
        """Does whatever upkeep the library's store needs, until it is cancelled. A gateway runs this."""

    async def offset_range(self, topic: Topic[BaseModel]) -> OffsetRange: ...

    def read(
        self, topic: Topic[BaseModel], starts: Offsets, ends: Offsets | None = None
    ) -> AsyncGenerator[list[Record], None]:
        """Yields batches of records from the partitions in `starts`. Records that have expired are left out.

        With no `ends` it follows the partitions for ever, and reads every partition with a higher number from its
        start.
        """
