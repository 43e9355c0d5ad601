"""A subscription to one topic."""

import asyncio
from collections.abc import Collection

from aiokafka import ConsumerRebalanceListener, TopicPartition

from kinestream.runtime.bus import Delivery
from kinestream.runtime.events import HISTORY
from kinestream.runtime.kafka.cluster import Cluster, try_commit
from kinestream.runtime.records import Record
from kinestream_schemas.topics import EVENT_TOPICS

JOIN_TIMEOUT_S = 60.0


class KafkaListener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, cluster: Cluster, group: str | None, from_start: bool) -> None:
        self._cluster, self._group, self._from_start = cluster, group, from_start
        self._consumer = cluster.consumer(
            group_id=group, fetch_max_wait_ms=100, session_timeout_ms=6000, heartbeat_interval_ms=1000
        )
        self._topic = ""
        self._starts: dict[int, int] = {}  # by partition: the first offset that is not history
        self._placed = asyncio.Event()

    async def open(self, topic: str, partitions: int) -> None:
        self._topic = topic
        try:
            with self._cluster.explaining():
                await self._consumer.start()
                if self._group:
                    self._consumer.subscribe([topic], listener=self)
                else:
                    self._consumer.assign([TopicPartition(topic, number) for number in range(partitions)])
                    await self.on_partitions_assigned(self._consumer.assignment())
                await asyncio.wait_for(self._placed.wait(), JOIN_TIMEOUT_S)
        except BaseException:
            await self.aclose()
            raise

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Nothing is owed: a record is committed before it is handed over."""

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        consumer, places = self._consumer, list(assigned)
        if places:
            consumer.pause(*places)
            firsts, ends = await consumer.beginning_offsets(places), await consumer.end_offsets(places)
            starts, events = {}, [topic.under(self._cluster.prefix) for topic in EVENT_TOPICS]
            for place in places:
                committed = await consumer.committed(place) if self._group else None
                start = (firsts if self._from_start else ends)[place] if committed is None else committed
                starts[place] = self._starts[place.partition] = min(start, ends[place])
                history = HISTORY if self._topic in events else 0
                consumer.seek(place, max(starts[place] - history, firsts[place]))
            if self._group:
                await self._commit(starts)  # a new group resumes from here, even if it never takes an event
            consumer.resume(*places)
        self._placed.set()

    async def receive(self) -> Delivery:
        with self._cluster.explaining():
            record = await self._consumer.getone()
        return Delivery(record, is_history=record.offset < self._starts[record.partition])

    async def claim(self, record: Record) -> bool:
        return not self._group or await self._commit({TopicPartition(self._topic, record.partition): record.offset + 1})

    async def aclose(self) -> None:
        await self._consumer.stop()

    async def _commit(self, offsets: dict[TopicPartition, int]) -> bool:
        with self._cluster.explaining():
            return await try_commit(self._consumer, offsets)
