"""Puts back in order the records of streams that their producer spread over partitions."""

from collections import defaultdict
from heapq import merge
from typing import NamedTuple


class Reading(NamedTuple):
    """A record of the source, as a message of `trajectories`."""

    stream: str
    partition: int
    offset: int
    received_ms: int
    t: float
    arrived: float  # here, by our clock
    message: bytes
    ends: bool = False


class Orderer:
    """Within one partition a stream's order never changes, which is how the services know a repeat."""

    def __init__(self) -> None:
        self._held: dict[str, dict[int, list[Reading]]] = defaultdict(lambda: defaultdict(list))
        self.size = 0  # in bytes

    def add(self, reading: Reading) -> None:
        self._held[reading.stream][reading.partition].append(reading)
        self.size += _size(reading)

    def release(self, arrived_by: float, received_before_ms: float) -> list[Reading]:
        """Those that are old enough in both ways, with whatever comes before them in their streams."""
        released: list[Reading] = []
        for stream, by_partition in list(self._held.items()):
            ordered = list(merge(*by_partition.values(), key=lambda reading: (reading.received_ms, reading.t)))
            due = (
                n for n, r in enumerate(ordered, 1) if r.arrived <= arrived_by and r.received_ms < received_before_ms
            )
            if count := max(due, default=0):
                released += ordered[:count]
                del self._held[stream]
                for reading in ordered[count:]:
                    self._held[stream][reading.partition].append(reading)
        self.size -= sum(map(_size, released))
        return released

    def oldest(self) -> list[Reading]:
        """Each stream's first in each partition."""
        return [readings[0] for by_partition in self._held.values() for readings in by_partition.values()]


def _size(reading: Reading) -> int:
    return len(reading.message) + 300
