"""The header that names the input behind a service's output, so that the next service can drop duplicates.

A service that restarts reads some records again, and writes their outputs a second time.
"""

from typing import NamedTuple, Self

ORIGIN_HEADER = "kinestream_origin"


class Origin(NamedTuple):
    """Output number `index` that `service` made from the record at `partition` and `offset`."""

    service: str
    partition: int
    offset: int
    index: int  # type: ignore[assignment]  # It hides tuple.index, which is not needed.
    received_ms: int  # The Kafka time of the sensor record behind it.

    def encode(self) -> bytes:
        """
        >>> Origin("encoder", 3, 120, 0, 1700000000000).encode()
        b'encoder/3/120/0/1700000000000'
        """
        return f"{self.service}/{self.partition}/{self.offset}/{self.index}/{self.received_ms}".encode()

    @classmethod
    def decode(cls, header: bytes) -> Self:
        service, partition, offset, index, received_ms = header.decode().split("/")
        return cls(service, int(partition), int(offset), int(index), int(received_ms))
