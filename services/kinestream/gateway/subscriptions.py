"""One subscriber's filter, backlog and position. Server-sent events and the WebSocket both deliver through this."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from kinestream.gateway import limits
from kinestream.gateway.cursors import read_cursor, write_cursor
from kinestream.gateway.messages import DecodedRecord, RecordDecoder, stream_of
from kinestream.transport.bus import Broker, Offsets
from kinestream.transport.deduplication import HISTORY_RECORDS
from kinestream.transport.filters import EVERYTHING, Filter
from kinestream_schemas.topics import EVENT_TOPICS, Topic

HEARTBEAT_S = 15.0  # An idle subscriber is sent its cursor this often, so that proxies keep the connection open.
# Two types of envelope carry no record.
CURSOR = "cursor"  # It only reports the subscriber's position.
GAP = "gap"  # It warns that records since the subscriber's cursor have been lost.


class SlowSubscriberError(Exception):
    """A subscriber has been cut off, usually because its backlog grew too large."""


@dataclass(frozen=True)
class SubscriptionRequest:
    """What a subscriber asked for, and where it wants to begin."""

    topics: tuple[Topic[BaseModel], ...]
    filter: Filter = EVERYTHING
    resume_after: str | None = None  # A cursor.
    from_start: bool = False

    def covers(self, message: DecodedRecord) -> bool:
        return self.filter.covers(message.stream, message.kind, message.label)


class Envelope(NamedTuple):
    """One thing to send to a subscriber."""

    type: str  # A topic's name, CURSOR or GAP.
    cursor: str  # With this, the subscriber can resume after this envelope.
    json: str = "{}"


class Subscription:
    """It catches up with a consumer of its own, while the fan-out puts newer records in its backlog."""

    def __init__(
        self, broker: Broker, request: SubscriptionRequest, fanout_positions: Mapping[Topic[BaseModel], Offsets]
    ) -> None:
        """`fanout_positions` are the fan-out's own dictionaries of offsets, which it goes on updating."""
        self.request = request
        self._broker, self._fanout_positions = broker, fanout_positions
        self._joined_at = {topic: dict(offsets) for topic, offsets in fanout_positions.items()}
        self._positions = {topic: dict(offsets) for topic, offsets in fanout_positions.items()}
        self._gaps: list[Topic[BaseModel]] = []
        self._backlog: deque[DecodedRecord] = deque()
        self._backlog_bytes = 0
        self._arrived, self._overflowed = asyncio.Event(), asyncio.Event()

    async def seek_to_start(self) -> None:
        """Moves back to the requested cursor or to the oldest records, and notes the topics that have a gap."""
        cursor = read_cursor(self.request.resume_after, self._broker.identity) if self.request.resume_after else None
        for topic, position in self._positions.items():
            if cursor:
                if topic not in cursor.positions:
                    continue
                firsts, ends = await self._broker.offset_range(topic)
                starts = dict.fromkeys(ends, 0) | cursor.positions[topic]  # It lacks any partitions added since.
                kept = {n: starts[n] for n in ends if cursor.is_same_broker and firsts[n] <= starts[n] <= ends[n]}
                position |= firsts | kept
                self._gaps += [topic] if len(kept) < len(ends) else []
            elif self.request.from_start:
                position |= (await self._broker.offset_range(topic)).firsts

    def offer(self, message: DecodedRecord) -> None:
        if self.request.covers(message) and not self._overflowed.is_set():
            self._backlog.append(message)
            self._backlog_bytes += len(message.json)
            if self._backlog_bytes > limits.MAX_BACKLOG_BYTES:
                self.cut_off()
            self._arrived.set()

    def cut_off(self) -> None:
        self._overflowed.set()

    async def overflow(self) -> None:
        """Waits until the subscriber is cut off, and raises. Nothing is lost, since it can resume by its cursor."""
        await self._overflowed.wait()
        raise SlowSubscriberError

    async def envelopes(self) -> AsyncIterator[list[Envelope]]:
        """Yields the cursor and any gaps, then the missed records, then live ones. When idle, it yields the cursor."""
        lost = "some records from before now are no longer kept"
        gaps = [Envelope(GAP, self._cursor(), to_json({"topic": t.name, "detail": lost}).decode()) for t in self._gaps]
        yield [Envelope(CURSOR, self._cursor()), *gaps]
        for topic in self._positions:
            async for missed in self._missed(topic):
                yield missed
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    await self._arrived.wait()
            self._arrived.clear()
            messages, self._backlog, self._backlog_bytes = self._backlog, deque(), 0
            envelopes = [envelope for message in messages if (envelope := self._envelope(message))]
            # Every matching record has been taken, so the cursor may also move past those that were filtered out.
            if not self._overflowed.is_set():
                for topic, offsets in self._fanout_positions.items():
                    self._advance(topic, offsets)
            yield envelopes or [Envelope(CURSOR, self._cursor())]

    async def _missed(self, topic: Topic[BaseModel]) -> AsyncIterator[list[Envelope]]:
        """The records between the subscriber's position and the offsets at which it joined the fan-out."""
        position, ends, decoder = self._positions[topic], self._joined_at[topic], RecordDecoder(topic)
        # The decoder must see the events before the cursor too, to recognize later duplicates of them.
        history = HISTORY_RECORDS if topic in EVENT_TOPICS else 0
        starts = {
            number: max(offset - history, 0) for number, offset in position.items() if offset < ends.get(number, 0)
        }
        async with aclosing(self._broker.read(topic, starts, ends)) as batches:
            async for records in batches:
                covers_stream = self.request.filter.covers_stream
                messages = (decoder.read(r) for r in records if history or covers_stream(stream_of(r)))
                envelopes = [
                    envelope for m in messages if m and self.request.covers(m) and (envelope := self._envelope(m))
                ]
                self._advance(topic, {record.partition: record.offset + 1 for record in records})
                yield envelopes or [Envelope(CURSOR, self._cursor())]

    def _envelope(self, message: DecodedRecord) -> Envelope | None:
        """Moves past the record. Returns None if the subscriber has had it, perhaps from a replica that was ahead."""
        position = self._positions[message.topic]
        if message.offset < position.get(message.partition, 0):
            return None
        position[message.partition] = message.offset + 1
        return Envelope(message.topic.name, self._cursor(), message.json)

    def _advance(self, topic: Topic[BaseModel], offsets: Offsets) -> None:
        position = self._positions[topic]
        position |= {number: offset for number, offset in offsets.items() if offset > position.get(number, 0)}

    def _cursor(self) -> str:
        return write_cursor(self._broker.identity, self._positions)
