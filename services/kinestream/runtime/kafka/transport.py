"""The changes to Faust's consumer that keep it from losing records, and make it deliver batches.

This is the only module that touches private parts of Faust and aiokafka, whose versions are pinned.
"""

from asyncio import CancelledError
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

from kinestream.runtime.kafka.cluster import try_commit

FETCH_WAIT_S = 0.25  # how stale a partition's progress may get; records arrive at once regardless


class Progress(NamedTuple):
    """One partition, as of the broker's last answer."""

    unfetched: int
    fetched_to: int  # the offset after the last record handed to Faust
    as_of: float  # epoch seconds

    def lag(self, next_offset: int) -> int:
        """Records on the broker or in Faust's queue, for a reader that has got to `next_offset`."""
        return self.unfetched + max(self.fetched_to - next_offset, 0)


class BatchScheduler(DefaultSchedulingStrategy):
    """One event for each partition of a fetch: its last record, with the list of records as the value."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        for partition, batch in records.items():
            yield partition, replace(batch[-1], key=None, value=batch, headers=())


class ConsumerThread(driver.AIOKafkaConsumerThread):
    progress: Mapping[int, Progress] = {}  # by partition; replaced whole, as another thread reads it

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # Faust would read aborted transactions too
        consumer._fetch_max_wait_ms = int(1000 * FETCH_WAIT_S)
        return consumer

    async def on_thread_stop(self) -> None:
        with suppress(CancelledError):  # aiokafka lets its fetch's cancellation out when the broker is down
            await super().on_thread_stop()

    async def _fetch_records(
        self,
        consumer: AIOKafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Any:
        consumer._coordinator.check_errors()  # otherwise a failed coordinator leaves the worker alive and idle
        records = await super()._fetch_records(consumer, active_partitions, FETCH_WAIT_S, max_records)
        progress = {}
        for place in consumer.assignment():
            state = consumer._subscription.subscription.assignment.state_value(place)
            if state.has_valid_position and state.lso is not None and state.timestamp:
                before = self.progress.get(place.partition, Progress(0, 0, 0.0))
                fetched_to = records[place][-1].offset + 1 if place in records else before.fetched_to
                progress[place.partition] = Progress(
                    max(state.lso - state.position, 0), fetched_to, state.timestamp / 1000
                )
        self.progress = progress
        return records

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what it had fetched when a rebalance comes, so a partition with no commit rewinds too."""

        async def rewind(consumer: AIOKafkaConsumer) -> dict[TP, int]:
            self.progress = {}
            committed = await consumer.seek_to_committed()
            if unread := [place for place, offset in committed.items() if not offset]:
                await consumer.seek_to_beginning(*unread)
            return {TP(*place): offset or 0 for place, offset in committed.items()}

        rewound: Mapping[TP, int] = await self.call_thread(rewind, self._ensure_consumer())
        return rewound


class Consumer(driver.Consumer):
    _thread: ConsumerThread

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Wait for room in the agent's queue. Faust would pause the partition, and then sleep for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's stall warnings go by its own acknowledgements, which are off."""

    @property
    def progress(self) -> Mapping[int, Progress]:
        return self._thread.progress

    async def committed(self, topic: str, partitions: list[int]) -> dict[int, OffsetAndMetadata]:
        coordinator = self._thread._ensure_consumer()._coordinator
        places = [TopicPartition(topic, number) for number in partitions]
        found = await self._thread.call_thread(coordinator.fetch_committed_offsets, places)
        return {place.partition: commit for place, commit in found.items()}

    async def commit_with_notes(self, topic: str, offsets: Mapping[int, tuple[int, str]]) -> bool:
        places = {TopicPartition(topic, number): pair for number, pair in offsets.items()}
        return bool(await self._thread.call_thread(try_commit, self._thread._ensure_consumer(), places))


class Transport(driver.Transport):
    Consumer = Consumer
