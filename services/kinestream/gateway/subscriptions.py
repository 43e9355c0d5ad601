"""One subscriber: what it wants, what is waiting for it, and where it has got to."""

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
from kinestream.gateway.messages import Message, Reader, stream_of
from kinestream.transport.bus import Broker, Offsets
from kinestream.transport.deduplication import HISTORY
from kinestream.transport.filters import EVERYTHING, Filter
from kinestream_schemas.topics import EVENT_TOPICS, Topic

HEARTBEAT_S = 15.0
CURSOR, GAP = "cursor", "gap"  # the types of note that are no record


class TooSlow(Exception):
    """A subscriber fell too far behind."""


@dataclass(frozen=True)
class Wanted:
    topics: tuple[Topic[BaseModel], ...]
    filter: Filter = EVERYTHING
    after: str | None = None  # a cursor
    from_start: bool = False

    def covers(self, message: Message) -> bool:
        return self.filter.covers(message.stream, message.kind, message.label)


class Note(NamedTuple):
    type: str  # a topic's name, CURSOR or GAP
    cursor: str  # to resume after this one
    json: str = "{}"


class Subscription:
    def __init__(self, broker: Broker, wanted: Wanted, fronts: Mapping[Topic[BaseModel], Offsets]) -> None:
        """`fronts` are the offsets up to which the feed has offered each topic. The feed goes on changing them."""
        self.wanted = wanted
        self._broker, self._fronts = broker, fronts
        self._joined = {topic: dict(front) for topic, front in fronts.items()}
        self._places = {topic: dict(front) for topic, front in fronts.items()}
        self._gaps: list[Topic[BaseModel]] = []
        self._waiting: deque[Message] = deque()
        self._waiting_bytes = 0
        self._arrived, self._overflowed = asyncio.Event(), asyncio.Event()

    async def rewind(self) -> None:
        """To where the subscriber asked to begin."""
        cursor = read_cursor(self.wanted.after, self._broker.identity) if self.wanted.after else None
        for topic, place in self._places.items():
            if cursor:
                if topic not in cursor.places:
                    continue
                firsts, ends = await self._broker.offset_range(topic)
                starts = dict.fromkeys(ends, 0) | cursor.places[topic]  # it lacks the partitions added since
                kept = {n: starts[n] for n in ends if cursor.is_ours and firsts[n] <= starts[n] <= ends[n]}
                place |= firsts | kept
                self._gaps += [topic] if len(kept) < len(ends) else []
            elif self.wanted.from_start:
                place |= (await self._broker.offset_range(topic)).firsts

    def offer(self, message: Message) -> None:
        if self.wanted.covers(message) and not self._overflowed.is_set():
            self._waiting.append(message)
            self._waiting_bytes += len(message.json)
            if self._waiting_bytes > limits.MAX_BACKLOG_BYTES:
                self.cut_off()
            self._arrived.set()

    def cut_off(self) -> None:
        self._overflowed.set()

    async def overflow(self) -> None:
        """Raises once too much is waiting. Nothing is lost, since the subscriber can resume."""
        await self._overflowed.wait()
        raise TooSlow

    async def notes(self) -> AsyncIterator[list[Note]]:
        """First its cursor, then what it missed, then what arrives; and its cursor again whenever nothing does."""
        lost = "some records from before now are no longer kept"
        gaps = [Note(GAP, self._cursor(), to_json({"topic": t.name, "detail": lost}).decode()) for t in self._gaps]
        yield [Note(CURSOR, self._cursor()), *gaps]
        for topic in self._places:
            async for missed in self._missed(topic):
                yield missed
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    await self._arrived.wait()
            self._arrived.clear()
            messages, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
            notes = [note for message in messages if (note := self._note(message))]
            if not self._overflowed.is_set():  # all that it wants has been offered, so it may pass the rest
                for topic, front in self._fronts.items():
                    self._advance(topic, front)
            yield notes or [Note(CURSOR, self._cursor())]

    async def _missed(self, topic: Topic[BaseModel]) -> AsyncIterator[list[Note]]:
        place, ends, reader = self._places[topic], self._joined[topic], Reader(topic)
        history = HISTORY if topic in EVENT_TOPICS else 0
        starts = {number: max(offset - history, 0) for number, offset in place.items() if offset < ends.get(number, 0)}
        async with aclosing(self._broker.read(topic, starts, ends)) as batches:
            async for records in batches:
                covers_stream = self.wanted.filter.covers_stream
                messages = (reader.read(r) for r in records if history or covers_stream(stream_of(r)))
                notes = [note for m in messages if m and self.wanted.covers(m) and (note := self._note(m))]
                self._advance(topic, {record.partition: record.offset + 1 for record in records})
                yield notes or [Note(CURSOR, self._cursor())]

    def _note(self, message: Message) -> Note | None:
        """None if the subscriber has had it, perhaps from a replica that was ahead of this one."""
        place = self._places[message.topic]
        if message.offset < place.get(message.partition, 0):
            return None
        place[message.partition] = message.offset + 1
        return Note(message.topic.name, self._cursor(), message.json)

    def _advance(self, topic: Topic[BaseModel], offsets: Offsets) -> None:
        place = self._places[topic]
        place |= {number: offset for number, offset in offsets.items() if offset > place.get(number, 0)}

    def _cursor(self) -> str:
        return write_cursor(self._broker.identity, self._places)
