"""Records on their way into and out of a stage."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from kinestream.errors import InputError, error_context
from kinestream_schemas.frames import Frame
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.topics import FRAMES, TRAJECTORIES, Topic

Headers = Sequence[tuple[str, bytes]]


class RecordLike(Protocol):
    """A record whose partition is known from elsewhere."""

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


class Record(RecordLike, Protocol):
    """As aiokafka delivers it."""

    @property
    def partition(self) -> int: ...


class PlainRecord(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: Headers
    partition: int = 0


class ProducerRecord(NamedTuple):
    topic: Topic[BaseModel]
    key: bytes | None
    value: bytes
    headers: Headers = ()


def points_record(stream: str, message: bytes) -> ProducerRecord:
    if len(message) > MAX_RECORD_BYTES:
        raise InputError(f"a record may have up to {MAX_RECORD_BYTES:,} bytes; send fewer points in each")
    return ProducerRecord(TRAJECTORIES, _key(stream), message)


def frame_record(stream: str, frame: Frame) -> ProducerRecord:
    if len(frame.image) > MAX_RECORD_BYTES:
        raise InputError(f"a frame may have up to {MAX_RECORD_BYTES:,} bytes; send an array, which is downsized")
    return ProducerRecord(FRAMES, _key(stream), frame.image, frame.headers())


@lru_cache(maxsize=10_000)
def _key(stream: str) -> bytes:
    with error_context(f"the stream id {stream[:40]!r}"):
        return check_stream_id(stream).encode()
