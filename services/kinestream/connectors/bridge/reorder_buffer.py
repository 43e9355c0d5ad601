"""A reorder buffer, for streams whose producer spread their records over several partitions.

Kafka keeps order only within a partition, so such records are held for a moment and merged by their timestamps.
"""

from collections import defaultdict
from heapq import merge
from typing import NamedTuple

RECORD_OVERHEAD_BYTES = 300  # About what Python's objects for one held record take, beside its message.


class SourceRecord(NamedTuple):
    """A record of the source, converted into a message for `trajectories`."""

    stream: str
    partition: int
    offset: int
    received_ms: int  # Its Kafka timestamp.
    t: float  # The time of its first point, which orders records that have the same timestamp.
    arrived: float  # When the bridge read it, by the local clock.
    message: bytes
    ends: bool = False
    clock: tuple[float, float] | None = None  # Its first and last time in seconds, if they show an unbroken movement.


class ReorderBuffer:
    """Keeps a stream's order within each partition, because the services detect duplicates by their offsets."""

    def __init__(self) -> None:
        self._held: dict[str, dict[int, list[SourceRecord]]] = defaultdict(lambda: defaultdict(list))
        self.size = 0  # In bytes.

    def add(self, record: SourceRecord) -> None:
        self._held[record.stream][record.partition].append(record)
        self.size += _size(record)

    def release(self, arrived_by: float, received_before_ms: float) -> list[SourceRecord]:
        """Removes the records that meet both deadlines, and all that come before them in their streams."""
        released: list[SourceRecord] = []
        for stream, by_partition in list(self._held.items()):
            ordered = list(merge(*by_partition.values(), key=lambda record: (record.received_ms, record.t)))
            due = (
                n for n, r in enumerate(ordered, 1) if r.arrived <= arrived_by and r.received_ms < received_before_ms
            )
            if count := max(due, default=0):
                released += ordered[:count]
                del self._held[stream]
                for record in ordered[count:]:
                    self._held[stream][record.partition].append(record)
        self.size -= sum(map(_size, released))
        return released

    def oldest(self) -> list[SourceRecord]:
        """The first held record of each stream in each partition."""
        return [records[0] for by_partition in self._held.values() for records in by_partition.values()]


def _size(record: SourceRecord) -> int:
    return len(record.message) + RECORD_OVERHEAD_BYTES
