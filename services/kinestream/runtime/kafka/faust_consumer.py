"""The changes to Faust's consumer that keep it from losing records, and make it work in batches.

This is the only module that touches private parts of Faust, whose version is pinned.
"""

import time
from asyncio import CancelledError, run_coroutine_threadsafe, sleep, wrap_future
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

from aiokafka import ConsumerRecord, OffsetAndMetadata, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

from kinestream.runtime.kafka.fetch_tuner import FetchTuner
from kinestream.transport.kafka.cluster import METADATA_AGE_MS, Cluster, try_commit
from kinestream.transport.kafka.internals import KafkaConsumer

HELD_WAIT_S = 0.01  # while a partition that is held back may soon be wanted again
FETCH_RECORDS = 5000  # a megabyte from a producer that compresses may hold a hundred times as many
SESSION_S, HEARTBEAT_S, REBALANCE_S = 6.0, 1.0, 60.0  # the first is the least that brokers allow by default


class Progress(NamedTuple):
    """One partition, as of the broker's last answer."""

    fetched_to: int  # the offset after the last record handed to Faust
    position: int  # which may be past that, by what is not to be read
    readable_to: int
    end: int  # with open transactions
    as_of: float  # epoch seconds

    def lag(self, next_offset: int) -> int:
        """Records on the broker or on their way to the stage, for a reader that has got to `next_offset`."""
        return max(self.readable_to - self.position, 0) + max(self.fetched_to - next_offset, 0)


class Forgetful(dict[TP, None]):
    """Faust drops a record whose offset is below the last that it read, as all are in a topic that was made again."""

    def __getitem__(self, partition: TP) -> None:
        return None


class BatchScheduler(DefaultSchedulingStrategy):
    """One event for a whole fetch, whose value is each partition's records."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        if first := next(iter(records), None):
            value = {place.partition: batch for place, batch in records.items()}
            yield first, ConsumerRecord(*first, records[first][-1].offset, 0, 0, None, value, None, 0, 0, ())


class ConsumerThread(driver.AIOKafkaConsumerThread):
    progress: Mapping[int, Progress] = {}  # by partition; replaced whole, as another thread reads it
    held_back: Collection[int] = ()
    _pace: FetchTuner

    def _create_worker_consumer(self, transport: driver.Transport) -> KafkaConsumer:
        """Faust's would read aborted transactions too."""
        self._pace = FetchTuner(cast(Transport, transport).linger_s, time.monotonic())
        self._assignor = RoundRobinPartitionAssignor
        return cast(Transport, transport).cluster.consumer(
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self._assignor],
            fetch_max_wait_ms=self._pace.request[1],
            session_timeout_ms=int(1000 * SESSION_S),
            heartbeat_interval_ms=int(1000 * HEARTBEAT_S),
            rebalance_timeout_ms=int(1000 * REBALANCE_S),
            metadata_max_age_ms=METADATA_AGE_MS,
        )

    async def getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Faust's own way into the thread starts several tasks for each call."""
        fetch = self._fetch_records(self._ensure_consumer(), active_partitions or set())
        return await wrap_future(run_coroutine_threadsafe(fetch, self.thread_loop))

    async def on_thread_stop(self) -> None:
        with suppress(CancelledError):  # aiokafka lets its fetch's cancellation out when the broker is down
            await super().on_thread_stop()

    async def _fetch_records(
        self,
        consumer: KafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Any:
        consumer.raise_group_error()  # otherwise a failed coordinator leaves the worker alive and idle
        wanted = {place for place in active_partitions if place.partition not in self.held_back}
        consumer.skip_copying()
        wait_s = self._pace.wait_s if wanted == active_partitions else HELD_WAIT_S
        # To aiokafka no partitions means all of them.
        records = await (
            super()._fetch_records(consumer, wanted, wait_s, FETCH_RECORDS) if wanted else sleep(wait_s, {})
        )
        self._pace.note(sum(map(len, records.values())), time.monotonic())
        consumer.set_fetch_limits(*self._pace.request)
        progress = {}
        for place in consumer.assignment():
            state = consumer.fetch_state(place)
            if state.has_valid_position and state.lso is not None and state.timestamp:
                before = self.progress[place.partition].fetched_to if place.partition in self.progress else 0
                fetched_to = records[place][-1].offset + 1 if place in records else min(before, state.position)
                answer = state.lso, state.highwater, state.timestamp / 1000
                progress[place.partition] = Progress(fetched_to, state.position, *answer)
        self.progress = progress
        return records

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what it had fetched when a rebalance comes, so a partition with no commit rewinds too."""

        async def rewind(consumer: KafkaConsumer) -> dict[TP, int]:
            committed = await consumer.seek_to_committed()
            if unread := [place for place, offset in committed.items() if not offset]:
                await consumer.seek_to_beginning(*unread)
            self.progress, self._pace.heard_at = {}, time.monotonic()
            return {TP(*place): offset or 0 for place, offset in committed.items()}

        rewound: Mapping[TP, int] = await self.call_thread(rewind, self._ensure_consumer())
        return rewound


class Consumer(driver.Consumer):
    _thread: ConsumerThread

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._read_offset = cast(Any, Forgetful())

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Wait for room in the agent's queue. Faust would pause the partition, and then sleep for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's stall warnings go by its own acknowledgements, which are off."""

    @property
    def progress(self) -> Mapping[int, Progress]:
        return self._thread.progress

    def answered_at(self, partitions: Iterable[int]) -> float:
        """When the broker had last answered for all of these."""
        progress = self.progress
        return min((progress[n].as_of if n in progress else 0.0 for n in partitions), default=time.time())

    def hold_back(self, partitions: Collection[int]) -> None:
        """Fetches nothing more of these for now."""
        self._thread.held_back = partitions

    async def committed(self, topic: str, partitions: list[int]) -> dict[int, OffsetAndMetadata]:
        commits = self._thread._ensure_consumer().commits
        return dict(await self._thread.call_thread(commits, topic, partitions))

    async def commit_with_notes(self, topic: str, offsets: Mapping[int, tuple[int, str]]) -> bool:
        places = {TopicPartition(topic, number): pair for number, pair in offsets.items()}
        return bool(await self._thread.call_thread(try_commit, self._thread._ensure_consumer(), places))


class Transport(driver.Transport):
    Consumer = Consumer
    cluster: Cluster
    linger_s: float
