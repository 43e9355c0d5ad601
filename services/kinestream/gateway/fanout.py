"""Fan-out: consumes each topic once, with no consumer group, for all of this replica's subscribers."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from pydantic import BaseModel

from kinestream.errors import BrokerError
from kinestream.gateway import limits
from kinestream.gateway.messages import RecordDecoder, stream_of
from kinestream.gateway.subscriptions import SlowSubscriberError, Subscription, SubscriptionRequest
from kinestream.monitoring.metrics import GatewayMetrics
from kinestream.recordings import BY_TOPIC
from kinestream.records import Record
from kinestream.registry import all_topics
from kinestream.tasks import running
from kinestream.transport.bus import Broker, Offsets
from kinestream.transport.deduplication import HISTORY_RECORDS
from kinestream_schemas.topics import DEAD_LETTERS, EVENT_TOPICS, Topic

# These topics are always consumed, starting so many records before each partition's end. That history fills the stream
# registry, and lets duplicates of recent events be recognized. Other topics are consumed only while subscribed to.
RECORDS_READ_AT_START = {
    **{topic: 50 if topic.carries_images else 1000 for topic in BY_TOPIC},
    DEAD_LETTERS: 100,
    **dict.fromkeys(EVENT_TOPICS, HISTORY_RECORDS),
}
RETRY_S = 1.0  # The wait before consuming again after a broker error.
RECORDS_PER_TURN = 100  # After so many records the event loop is yielded, so that subscribers can send theirs.

# It is called with a topic, a batch of its records, and whether they are new rather than history.
Observer = Callable[[Topic[BaseModel], list[Record], bool], None]


class TopicFanout:
    """The consumer of one topic, and the subscriptions to it."""

    def __init__(self, broker: Broker, topic: Topic[BaseModel], observe: Observer) -> None:
        self.position: Offsets = {}  # In each partition, the offset of the next record to offer to subscriptions.
        # By stream id. Subscriptions to every stream, or to a pattern, are under None.
        self.subscriptions: dict[str | None, set[Subscription]] = defaultdict(set)
        self.needed = asyncio.Event()  # The topic is consumed while this is set.
        self._broker, self._topic, self._observe, self._decoder = broker, topic, observe, RecordDecoder(topic)

    async def read_history(self, count: int) -> None:
        """Reads each partition's last `count` records, without offering them to subscribers."""
        self.position |= (await self._broker.offset_range(self._topic)).ends
        starts = {number: max(end - count, 0) for number, end in self.position.items()}
        async with aclosing(self._broker.read(self._topic, starts, self.position)) as batches:
            async for records in batches:
                self._observe(self._topic, records, False)
                for record in records if self._topic in EVENT_TOPICS else ():
                    self._decoder.read(record)
        self.needed.set()

    async def consume(self) -> None:
        while True:
            await self.needed.wait()
            try:
                read_to = dict(self.position)
                async with aclosing(self._broker.read(self._topic, dict(read_to))) as batches:
                    async for records in batches:
                        if any(record.offset < read_to.get(record.partition, 0) for record in records):
                            self._on_topic_recreated(read_to, records)
                        read_to |= {record.partition: record.offset + 1 for record in records}
                        self._observe(self._topic, records, True)
                        await self._offer(records)
                        if not self.needed.is_set():
                            break
            except BrokerError:
                await asyncio.sleep(RETRY_S)

    def _on_topic_recreated(self, read_to: Offsets, records: list[Record]) -> None:
        """Offsets went backward, so cursors mean nothing now. Subscribers are cut off, and get a gap on resuming."""
        self.position |= {r.partition: 0 for r in records if r.offset < read_to.get(r.partition, 0)}
        for subscription in set().union(*self.subscriptions.values()):
            subscription.cut_off()

    async def _offer(self, records: list[Record]) -> None:
        is_event, subscriptions = self._topic in EVENT_TOPICS, self.subscriptions
        for count, record in enumerate(records, 1):
            self.position[record.partition] = max(self.position.get(record.partition, 0), record.offset + 1)
            if is_event or (subscriptions and self._is_wanted(stream_of(record))):
                if message := self._decoder.read(record):
                    for subscription in (*subscriptions.get(None, ()), *subscriptions.get(message.stream, ())):
                        subscription.offer(message)
                if self._topic.carries_images or not count % RECORDS_PER_TURN:
                    await asyncio.sleep(0)

    def _is_wanted(self, stream: str) -> bool:
        others = self.subscriptions.get(None, ())
        return stream in self.subscriptions or any(other.request.filter.covers_stream(stream) for other in others)


class Fanout:
    """A `TopicFanout` for each topic. Everything that they consume is also shown to `observe`."""

    def __init__(self, broker: Broker, observe: Observer, metrics: GatewayMetrics) -> None:
        self._broker, self._metrics = broker, metrics
        self._topics = {topic: TopicFanout(broker, topic, observe) for topic in all_topics().values()}
        self._subscriber_count = 0
        self._closed = asyncio.Event()

    @asynccontextmanager
    async def consuming(self) -> AsyncIterator[None]:
        for topic, count in RECORDS_READ_AT_START.items():
            await self._topics[topic].read_history(count)
        async with running(*(fanout.consume() for fanout in self._topics.values())):
            yield

    def close(self) -> None:
        """Ends the streams of server-sent events, which would otherwise hold up the server's shutdown."""
        self._closed.set()

    async def closed(self) -> None:
        await self._closed.wait()

    @asynccontextmanager
    async def subscription(self, request: SubscriptionRequest) -> AsyncIterator[Subscription]:
        """Registers a subscription while the block runs. A subscriber that is too slow ends the block quietly."""
        fanouts = {topic: self._topics[topic] for topic in request.topics}
        for topic, fanout in fanouts.items():
            if not fanout.needed.is_set():
                ends = (await self._broker.offset_range(topic)).ends
                if not fanout.needed.is_set():  # Another subscriber may have started it during the wait.
                    fanout.position |= ends
        if self._subscriber_count >= limits.MAX_SUBSCRIBERS:
            raise BrokerError(f"this gateway has its {limits.MAX_SUBSCRIBERS:,} subscribers; use another replica")
        subscription = Subscription(self._broker, request, {topic: c.position for topic, c in fanouts.items()})
        streams = [None] if request.filter.patterns else request.filter.streams or [None]
        try:
            self._count(+1)
            for fanout in fanouts.values():
                fanout.needed.set()
                for stream in streams:
                    fanout.subscriptions[stream].add(subscription)
            await subscription.seek_to_start()
            yield subscription
        except SlowSubscriberError:
            self._metrics.cut_off.inc()
        finally:
            self._count(-1)
            for topic, fanout in fanouts.items():
                for stream in streams:
                    fanout.subscriptions[stream].remove(subscription)
                    if not fanout.subscriptions[stream]:
                        del fanout.subscriptions[stream]
                if not fanout.subscriptions and topic not in RECORDS_READ_AT_START:
                    fanout.needed.clear()

    def _count(self, change: int) -> None:
        self._subscriber_count += change
        self._metrics.subscribers.set(self._subscriber_count)
