"""Reads each topic once, with no group, for all of this replica's subscribers."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from pydantic import BaseModel

from kinestream.errors import BrokerError
from kinestream.gateway import limits
from kinestream.gateway.messages import Reader, stream_of
from kinestream.gateway.subscriptions import Subscription, TooSlow, Wanted
from kinestream.monitoring.metrics import GatewayMetrics
from kinestream.recordings import BY_TOPIC
from kinestream.records import Record
from kinestream.registry import all_topics
from kinestream.tasks import running
from kinestream.transport.bus import Broker, Offsets
from kinestream.transport.deduplication import HISTORY
from kinestream_schemas.topics import DEAD_LETTERS, EVENT_TOPICS, Topic

# These are always read, from so many records back in each partition. The rest are read while somebody listens.
READ_BACK = {
    **{topic: 50 if topic.carries_images else 1000 for topic in BY_TOPIC},
    DEAD_LETTERS: 100,
    **dict.fromkeys(EVENT_TOPICS, HISTORY),
}
RETRY_S = 1.0
TURN_RECORDS = 100  # subscribers get to send between so many

Observer = Callable[[Topic[BaseModel], list[Record], bool], None]  # records, and whether they are new


class Channel:
    """One topic, and those who listen to it."""

    def __init__(self, broker: Broker, topic: Topic[BaseModel], observe: Observer) -> None:
        self.front: Offsets = {}
        # By stream id. Those who want every stream, or who have a pattern, are under None.
        self.listeners: dict[str | None, set[Subscription]] = defaultdict(set)
        self.needed = asyncio.Event()
        self._broker, self._topic, self._observe, self._reader = broker, topic, observe, Reader(topic)

    async def read_back(self, count: int) -> None:
        self.front |= (await self._broker.offset_range(self._topic)).ends
        starts = {number: max(end - count, 0) for number, end in self.front.items()}
        async with aclosing(self._broker.read(self._topic, starts, self.front)) as batches:
            async for records in batches:
                self._observe(self._topic, records, False)
                for record in records if self._topic in EVENT_TOPICS else ():
                    self._reader.read(record)
        self.needed.set()

    async def follow(self) -> None:
        while True:
            await self.needed.wait()
            try:
                read_to = dict(self.front)
                async with aclosing(self._broker.read(self._topic, dict(read_to))) as batches:
                    async for records in batches:
                        if any(record.offset < read_to.get(record.partition, 0) for record in records):
                            self._begin_anew(read_to, records)
                        read_to |= {record.partition: record.offset + 1 for record in records}
                        self._observe(self._topic, records, True)
                        await self._offer(records)
                        if not self.needed.is_set():
                            break
            except BrokerError:
                await asyncio.sleep(RETRY_S)

    def _begin_anew(self, read_to: Offsets, records: list[Record]) -> None:
        """The topic was made again, so its subscribers' places mean nothing. They are told so when they resume."""
        self.front |= {r.partition: 0 for r in records if r.offset < read_to.get(r.partition, 0)}
        for subscription in set().union(*self.listeners.values()):
            subscription.cut_off()

    async def _offer(self, records: list[Record]) -> None:
        is_event, listeners = self._topic in EVENT_TOPICS, self.listeners
        for count, record in enumerate(records, 1):
            self.front[record.partition] = max(self.front.get(record.partition, 0), record.offset + 1)
            if is_event or (listeners and self._is_wanted(stream_of(record))):
                if message := self._reader.read(record):
                    for subscription in (*listeners.get(None, ()), *listeners.get(message.stream, ())):
                        subscription.offer(message)
                if self._topic.carries_images or not count % TURN_RECORDS:
                    await asyncio.sleep(0)

    def _is_wanted(self, stream: str) -> bool:
        others = self.listeners.get(None, ())
        return stream in self.listeners or any(other.wanted.filter.covers_stream(stream) for other in others)


class Feed:
    def __init__(self, broker: Broker, observe: Observer, metrics: GatewayMetrics) -> None:
        self._broker, self._metrics = broker, metrics
        self._channels = {topic: Channel(broker, topic, observe) for topic in all_topics().values()}
        self._subscribers = 0
        self._closed = asyncio.Event()

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        for topic, count in READ_BACK.items():
            await self._channels[topic].read_back(count)
        async with running(*(channel.follow() for channel in self._channels.values())):
            yield

    def close(self) -> None:
        self._closed.set()

    async def closed(self) -> None:
        await self._closed.wait()

    @asynccontextmanager
    async def subscription(self, wanted: Wanted) -> AsyncIterator[Subscription]:
        channels = {topic: self._channels[topic] for topic in wanted.topics}
        for topic, channel in channels.items():
            if not channel.needed.is_set():
                ends = (await self._broker.offset_range(topic)).ends
                if not channel.needed.is_set():  # nor did another subscriber come meanwhile
                    channel.front |= ends
        if self._subscribers >= limits.MAX_SUBSCRIBERS:
            raise BrokerError(f"this gateway has its {limits.MAX_SUBSCRIBERS:,} subscribers; use another replica")
        subscription = Subscription(self._broker, wanted, {topic: c.front for topic, c in channels.items()})
        streams = [None] if wanted.filter.patterns else wanted.filter.streams or [None]
        try:
            self._count(+1)
            for channel in channels.values():
                channel.needed.set()
                for stream in streams:
                    channel.listeners[stream].add(subscription)
            await subscription.rewind()
            yield subscription
        except TooSlow:
            self._metrics.cut_off.inc()
        finally:
            self._count(-1)
            for topic, channel in channels.items():
                for stream in streams:
                    channel.listeners[stream].remove(subscription)
                    if not channel.listeners[stream]:
                        del channel.listeners[stream]
                if not channel.listeners and topic not in READ_BACK:
                    channel.needed.clear()

    def _count(self, change: int) -> None:
        self._subscribers += change
        self._metrics.subscribers.set(self._subscribers)
