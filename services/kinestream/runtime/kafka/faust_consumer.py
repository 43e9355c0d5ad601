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

PAUSED_WAIT_S = 0.01  # A fetch waits only this long while a partition is paused, since it may soon be resumed.
# A limit in bytes is not enough, because a compressed megabyte may hold a hundred times this many.
MAX_FETCH_RECORDS = 5000
SESSION_S = 6.0  # The group drops a dead replica after this long. Brokers allow no less by default.
HEARTBEAT_S = 1.0  # A replica learns of a rebalance from a heartbeat's answer, so they are frequent.
REBALANCE_S = 60.0  # A replica has this long to checkpoint and rejoin when a rebalance begins.


class Progress(NamedTuple):
    """How far one partition has been fetched, and where it ended in the broker's last answer."""

    fetched_to: int  # The offset after the last record that was handed to Faust.
    position: int  # The consumer's position. It also passes transaction markers and aborted or expired records.
    last_stable_offset: int  # The last stable offset, where the oldest open transaction begins.
    end: int  # The high watermark, which includes open transactions.
    as_of: float  # When the broker answered, in epoch seconds.

    def lag(self, next_offset: int) -> int:
        """How many records are on the broker or on their way to the stage, for a reader that is at `next_offset`."""
        return max(self.last_stable_offset - self.position, 0) + max(self.fetched_to - next_offset, 0)


class NoReadOffsets(dict[TP, None]):
    """Replaces Faust's table of the offsets that it has read, and always answers that there is none.

    Faust drops any record below the last offset that it read, which is every record of a topic that was deleted and
    created again.
    """

    def __getitem__(self, partition: TP) -> None:
        return None


class BatchScheduler(DefaultSchedulingStrategy):
    """Makes one Faust event of a whole fetch. The event's value maps each partition's number to its records."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        if first := next(iter(records), None):
            value = {tp.partition: batch for tp, batch in records.items()}
            yield first, ConsumerRecord(*first, records[first][-1].offset, 0, 0, None, value, None, 0, 0, ())


class ConsumerThread(driver.AIOKafkaConsumerThread):
    progress: Mapping[int, Progress] = {}  # By partition. It is replaced whole, because another thread reads it.
    paused_partitions: Collection[int] = ()
    _tuner: FetchTuner

    def _create_worker_consumer(self, transport: driver.Transport) -> KafkaConsumer:
        """Uses our own consumer, because Faust's would also read aborted transactions."""
        self._tuner = FetchTuner(cast(Transport, transport).linger_s, time.monotonic())
        self._assignor = RoundRobinPartitionAssignor
        return cast(Transport, transport).cluster.consumer(
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self._assignor],
            fetch_max_wait_ms=self._tuner.request[1],
            session_timeout_ms=int(1000 * SESSION_S),
            heartbeat_interval_ms=int(1000 * HEARTBEAT_S),
            rebalance_timeout_ms=int(1000 * REBALANCE_S),
            metadata_max_age_ms=METADATA_AGE_MS,
        )

    async def getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Calls into the consumer's thread directly, because Faust's own way starts several tasks for each call."""
        fetch = self._fetch_records(self._ensure_consumer(), active_partitions or set())
        return await wrap_future(run_coroutine_threadsafe(fetch, self.thread_loop))

    async def on_thread_stop(self) -> None:
        with suppress(CancelledError):  # When the broker is down, aiokafka lets its fetch's cancellation escape.
            await super().on_thread_stop()

    async def _fetch_records(
        self,
        consumer: KafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Any:
        consumer.raise_group_error()  # Otherwise a failed coordinator would leave the worker alive and idle.
        wanted = {tp for tp in active_partitions if tp.partition not in self.paused_partitions}
        consumer.skip_copying()
        wait_s = self._tuner.wait_s if wanted == active_partitions else PAUSED_WAIT_S
        # aiokafka would take an empty set of partitions to mean all of them.
        records = await (
            super()._fetch_records(consumer, wanted, wait_s, MAX_FETCH_RECORDS) if wanted else sleep(wait_s, {})
        )
        self._tuner.observe(sum(map(len, records.values())), time.monotonic())
        consumer.set_fetch_limits(*self._tuner.request)
        progress = {}
        for tp in consumer.assignment():
            if state := consumer.fetch_state(tp):
                before = self.progress[tp.partition].fetched_to if tp.partition in self.progress else 0
                fetched_to = records[tp][-1].offset + 1 if tp in records else min(before, state.position)
                progress[tp.partition] = Progress(fetched_to, *state)
        self.progress = progress
        return records

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Also rewinds a partition that has no commit, because Faust drops what it had fetched at a rebalance."""

        async def rewind(consumer: KafkaConsumer) -> dict[TP, int]:
            committed = await consumer.seek_to_committed()
            if unread := [tp for tp, offset in committed.items() if not offset]:
                await consumer.seek_to_beginning(*unread)
            self.progress, self._tuner.last_record_at = {}, time.monotonic()
            return {TP(*tp): offset or 0 for tp, offset in committed.items()}

        rewound: Mapping[TP, int] = await self.call_thread(rewind, self._ensure_consumer())
        return rewound


class Consumer(driver.Consumer):
    _thread: ConsumerThread

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._read_offset = cast(Any, NoReadOffsets())

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Does nothing, and so waits for room in the queue. Faust would pause the partition and sleep for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Does nothing, because Faust's stall warnings rely on its own acknowledgements, which are off."""

    @property
    def progress(self) -> Mapping[int, Progress]:
        return self._thread.progress

    def answered_at(self, partitions: Iterable[int]) -> float:
        """The time of the oldest among the broker's last answers for these partitions."""
        progress = self.progress
        return min((progress[n].as_of if n in progress else 0.0 for n in partitions), default=time.time())

    def set_paused(self, partitions: Collection[int]) -> None:
        """Stops fetching these partitions, and resumes all others."""
        self._thread.paused_partitions = partitions

    async def committed(self, topic: str, partitions: list[int]) -> dict[int, OffsetAndMetadata]:
        commits = self._thread._ensure_consumer().commits
        return dict(await self._thread.call_thread(commits, topic, partitions))

    async def commit_with_metadata(self, topic: str, offsets: Mapping[int, tuple[int, str]]) -> bool:
        """Commits an offset and its metadata for each partition. Returns False if the group has rebalanced."""
        tps = {TopicPartition(topic, number): pair for number, pair in offsets.items()}
        return bool(await self._thread.call_thread(try_commit, self._thread._ensure_consumer(), tps))


class Transport(driver.Transport):
    Consumer = Consumer
    cluster: Cluster
    linger_s: float
