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

FIRST_SPAN, GROWTH = 32, 4  # records of each partition in the first round, and how many times more in the next
RECORD_BYTES = 500  # a record costs as much time as so many more bytes
EFFORT_BYTES = 512 * 2**20

TopicPartition = tuple[Topic[BaseModel], int]  # and its partition


class TooFarBack(InputError):
    """Other streams have written too much since."""


async def look_back(
    broker: Broker, extents: Mapping[Topic[BaseModel], OffsetRange], stream: str, effort_bytes: int = EFFORT_BYTES
) -> AsyncGenerator[tuple[TopicPartition, list[Record]], None]:
    """Ever longer tails of the stream's records, oldest first, from the partition where it was last heard.

    Clients hash keys differently, so all partitions are searched until it is found.
    """
    key, oldest_ms = stream.encode(), 1000 * (time.time() - STREAM_EXPIRY_S)
    unread = {
        (topic, number): range(firsts[number], end)
        for topic, (firsts, ends) in extents.items()
        for number, end in ends.items()
    }
    span, tail = FIRST_SPAN, list[Record]()
    while unread := {place: offsets for place, offsets in unread.items() if offsets}:
        found: dict[TopicPartition, list[Record]] = {}
        for topic in extents:
            reach = {number: offsets[-span:] for (source, number), offsets in unread.items() if source is topic}
            unread |= {(topic, number): unread[topic, number][:-span] for number in reach}
            starts, ends = {n: r.start for n, r in reach.items()}, {n: r.stop for n, r in reach.items()}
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
            place = max(found, key=lambda place: found[place][-1].timestamp)
            unread, tail = {place: unread[place]}, found[place] + tail
            yield place, tail
        span *= GROWTH
