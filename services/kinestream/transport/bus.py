"""What a client needs from a running system: embedded, on Kafka, or behind a gateway."""

from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from kinestream.library.library import Change, Library
from kinestream.records import ProducerRecord, Record
from kinestream_schemas.topics import Topic

Offsets = dict[int, int]  # by partition


class OffsetRange(NamedTuple):
    firsts: Offsets  # of the oldest records that are kept
    ends: Offsets  # that the next records will get


class Delivery(NamedTuple):
    record: Record
    is_history: bool  # it came before the subscription, and is shown only so that a repeat of it is known


class Listener(Protocol):
    @property
    def has_repeats(self) -> bool:
        """Whether an event may come twice. If not, an id that comes again belongs to a new event."""

    async def receive(self) -> Delivery:
        """Waits for the next record."""

    async def claim(self, record: Record) -> bool:
        """Marks a record as taken by the group. False if it will be delivered again, here or to another member."""

    async def aclose(self) -> None: ...


class Bus(Protocol):
    @property
    def where(self) -> str:
        """Where its writes go, in words."""

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        """Returns once the system has them all. Those with one key stay in order."""

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        """Returns once its starting point is fixed: now, or where the group left off."""

    async def library(self, needed: str | None = None) -> Library:
        """With every change that was applied before this call. If one kind is `needed`, it may lack the others."""

    async def apply(self, change: Change) -> None:
        """Returns once it is stored."""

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
        """Batches from these partitions, but for what has expired.

        With no `ends` it follows them for ever, and reads every partition with a higher number from its start.
        """
