"""The header by which a service knows a repeat from another service."""

from typing import NamedTuple, Self

ORIGIN_HEADER = "kinestream_origin"


class Origin(NamedTuple):
    """Output number `index` that `service` made from the record at `partition` and `offset`."""

    service: str
    partition: int
    offset: int
    index: int  # type: ignore[assignment]  # hides tuple.index, which nobody needs here
    received_ms: int  # the Kafka time of the sensor record behind it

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
