"""Finds a stream's latest records, by reading topics backward from their ends."""

import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from pydantic import BaseModel

from kinestream.errors import InputError
from kinestream.records import Record
from kinestream.transport.bus import Broker, OffsetRange
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import Topic

FIRST_ROUND_RECORDS = 32  # The first round reads this many from the end of each partition.
GROWTH = 4  # Each further round reads this many times more, so that few rounds are needed.
RECORD_BYTES = 500  # Reading a record takes as long as reading this many more bytes, so it is charged for them.
EFFORT_BYTES = 512 * 2**20  # A search gives up after reading this much, so that a busy topic cannot keep it for long.

PartitionId = tuple[Topic[BaseModel], int]  # A topic, and the number of one of its partitions.


class TooFarBack(InputError):
    """Other streams have written so much since that the search gave up."""


async def look_back(
    broker: Broker, offset_ranges: Mapping[Topic[BaseModel], OffsetRange], stream: str, effort_bytes: int = EFFORT_BYTES
) -> AsyncGenerator[tuple[PartitionId, list[Record]], None]:
    """Yields ever longer tails of the stream's records, oldest first, from the partition that it last wrote to.

    Kafka clients hash keys in different ways, so all partitions are searched until the stream is found.
    """
    key, oldest_ms = stream.encode(), 1000 * (time.time() - STREAM_EXPIRY_S)
    unread = {
        (topic, number): range(firsts[number], end)
        for topic, (firsts, ends) in offset_ranges.items()
        for number, end in ends.items()
    }
    count, tail = FIRST_ROUND_RECORDS, list[Record]()
    while unread := {partition_id: offsets for partition_id, offsets in unread.items() if offsets}:
        found: dict[PartitionId, list[Record]] = {}
        for topic in offset_ranges:
            to_read = {number: offsets[-count:] for (source, number), offsets in unread.items() if source is topic}
            unread |= {(topic, number): unread[topic, number][:-count] for number in to_read}
            starts, ends = {n: r.start for n, r in to_read.items()}, {n: r.stop for n, r in to_read.items()}
            async with aclosing(broker.read(topic, starts, ends)) as batches:
                async for batch in batches:
                    for record in batch:
                        effort_bytes -= RECORD_BYTES + len(record.value or b"")
                        if record.timestamp < oldest_ms:
                            unread[topic, record.partition] = range(0)
                        elif record.key == key:
                            found.setdefault((topic, record.partition), []).append(record)
                    if effort_bytes < 0:
                        raise TooFarBack(f"too much has been published since to look that far back in {stream!r}")
        if found:
            partition_id = max(found, key=lambda partition_id: found[partition_id][-1].timestamp)
            unread, tail = {partition_id: unread[partition_id]}, found[partition_id] + tail
            yield partition_id, tail
        count *= GROWTH
