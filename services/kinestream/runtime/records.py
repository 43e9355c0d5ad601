"""Records on their way into and out of a stage."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from kinestream_schemas.topics import Topic

Headers = Sequence[tuple[str, bytes]]


class Record(Protocol):
    """As aiokafka delivers it."""

    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...  # epoch milliseconds
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


class Outgoing(NamedTuple):
    topic: Topic[BaseModel]
    key: bytes | None
    value: bytes
    headers: Headers = ()
