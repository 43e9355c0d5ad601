"""A subscription to one topic, as a member of a consumer group.

A record's offset is committed before the record is handed over, so no record is handed over twice. Three rules keep
a commit from passing a record that nobody got:

1. After a refused commit nothing is read until the group has been joined again, and then from its last commit.
2. A record that was fetched before a rebalance is never committed.
3. If the subscriber is cancelled during a commit, the commit is finished and then undone.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition

from kinestream.errors import BrokerError, ForbiddenError
from kinestream.records import Record
from kinestream.transport.bus import Delivery, OffsetRange, Offsets
from kinestream.transport.filters import plain_group
from kinestream.transport.kafka.cluster import METADATA_AGE_MS, Cluster, Unreachable, try_commit
from kinestream.transport.kafka.listener import History
from kinestream.transport.kafka.reading import OffsetLookup
from kinestream.transport.kafka.starting_points import StartingPoints

JOIN_TIMEOUT_S = 60.0
ERROR_POLL_S = 0.1  # how often to look for a refusal while joining
CLOSE_TIMEOUT_S = 10.0  # how long closing waits for a commit that is under way


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    has_repeats = True

    def __init__(self, cluster: Cluster, surveyor: OffsetLookup, topic: str, group: str, history: History) -> None:
        self._cluster, self._surveyor, self._history = cluster, surveyor, history
        self._topic, self._group = topic, group
        self._consumer = cluster.consumer(
            group_id=group,
            fetch_max_wait_ms=100,
            session_timeout_ms=6000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=METADATA_AGE_MS,
        )
        self._starting_points: StartingPoints
        self._placed = asyncio.Event()
        self._claimable: Record | None = None  # the last record received, unless a rebalance has begun since
        self._committing = asyncio.Lock()  # a rebalance and `aclose` wait for it
        self._undoing: asyncio.Task[None] | None = None

    async def open(self, extent: OffsetRange, from_start: bool) -> None:
        with self._cluster.explaining("Read"):
            async with asyncio.timeout(JOIN_TIMEOUT_S):
                initial = await self._inherited(extent) or (extent.firsts if from_start else extent.ends)
                self._starting_points = StartingPoints(initial)
                await self._consumer.start()
                self._consumer.subscribe([self._topic], listener=self)
                while not self._placed.is_set():
                    self._consumer.raise_group_error()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(ERROR_POLL_S):
                            await self._placed.wait()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._claimable = None
        async with self._committing:
            pass

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        try:
            with self._cluster.explaining("Read"):
                if not assigned or await self._seek_to_starts([place.partition for place in assigned]):
                    self._consumer.resume(*assigned)
                    self._placed.set()
        except Unreachable:
            self._consumer.rejoin()
        except BrokerError as error:
            self._consumer.report_group_error(error)

    async def receive(self) -> Delivery:
        with self._cluster.explaining("Read"):
            record = self._claimable = await self._consumer.getone()
        return self._history.deliver(record)

    async def claim(self, record: Record) -> bool:
        await self._committing.acquire()
        commit = asyncio.create_task(self._commit_past(record))
        try:
            await asyncio.wait([commit])  # which, if cancelled, lets the commit go on
        except asyncio.CancelledError:
            self._undoing = asyncio.create_task(self._undo(commit, record))
            raise
        self._committing.release()
        return commit.result()

    async def aclose(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT_S), self._committing:
                pass
        if self._undoing:
            self._undoing.cancel()
        await self._consumer.stop()

    async def _inherited(self, extent: OffsetRange) -> Offsets | None:
        """Where the group of the same name with no filter has got to, if there is one."""
        if (plain := plain_group(self._group)) != self._group:
            with suppress(ForbiddenError), self._cluster.explaining():
                async with self._cluster.consumer(group_id=plain) as outsider:
                    if commits := await outsider.commits(self._topic, extent.ends):
                        return StartingPoints(extent.ends).choose(extent.ends, commits, extent)
        return None

    async def _seek_to_starts(self, partitions: list[int]) -> bool:
        """Commits them too, so that a new group resumes from here even if it never takes an event."""
        count = max(len(self._consumer.partitions_for_topic(self._topic) or ()), max(partitions) + 1)
        commits = await self._consumer.commits(self._topic, range(count))
        extent = await self._surveyor.offset_range(self._topic, partitions)
        starts = self._starting_points.choose(partitions, commits, extent)
        for number, offset in self._history.begin(starts, extent.firsts).items():
            self._consumer.seek(TopicPartition(self._topic, number), offset)
        return await self._commit(starts)

    async def _commit_past(self, record: Record) -> bool:
        return record is self._claimable and await self._commit({record.partition: record.offset + 1})

    async def _undo(self, commit: asyncio.Task[bool], record: Record) -> None:
        """Takes over the lock from the `claim` that was cancelled."""
        try:
            with suppress(BrokerError):
                undone = await commit and await self._commit({record.partition: record.offset})
                if undone and record is self._claimable:
                    self._consumer.seek(TopicPartition(self._topic, record.partition), record.offset)
        finally:
            self._committing.release()

    async def _commit(self, offsets: Offsets) -> bool:
        """If it is refused, the partitions are paused. aiokafka then joins again, and they are assigned anew."""
        metadata = self._starting_points.metadata
        commits = {TopicPartition(self._topic, number): (offset, metadata) for number, offset in offsets.items()}
        with self._cluster.explaining("Read"):
            if self._consumer.is_member and await try_commit(self._consumer, commits):
                return True
        self._consumer.pause(*self._consumer.assignment())
        return False
