"""What a client needs from a running system, embedded or on Kafka."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from kinestream.library.contents import Change, Library
from kinestream.runtime.records import Outgoing, Record
from kinestream_schemas.topics import Topic


class Delivery(NamedTuple):
    record: Record
    is_history: bool  # it came before the subscription, and is shown only so that a repeat of it is known


class Listener(Protocol):
    async def receive(self) -> Delivery:
        """Waits for the next record."""

    async def claim(self, record: Record) -> bool:
        """Marks a record as taken by the group. False if another member will get it instead."""

    async def aclose(self) -> None: ...


class Bus(Protocol):
    @property
    def where(self) -> str:
        """Where its writes go, in words."""

    async def send(self, records: Sequence[Outgoing]) -> None:
        """Returns once the system has them all. Those with one key stay in order."""

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        """Returns once its starting point is fixed: now, or where the group left off."""

    async def library(self) -> Library:
        """With every change that was applied before this call."""

    async def apply(self, change: Change) -> None:
        """Returns once it is stored."""

    async def aclose(self) -> None: ...
