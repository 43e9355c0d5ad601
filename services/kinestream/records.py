"""The types of raw Kafka records, and the functions that make a sensor's records.

Records that are read are protocols, so that aiokafka's own objects can be used without a copy.
"""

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
    """A record that was read. It need not say which partition it came from, because the caller knows."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...  # In epoch milliseconds.
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


class Record(RecordLike, Protocol):
    """A record that was read, with its partition, as aiokafka's consumer delivers it."""

    @property
    def partition(self) -> int: ...


class PlainRecord(NamedTuple):
    """A `Record` that did not come from aiokafka, but from a topic in memory or from a gateway."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: Headers
    partition: int = 0


class ProducerRecord(NamedTuple):
    """A record that is to be written. The transport adds the system's prefix to the topic's name."""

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
