"""A subscription to one topic, as a member of a consumer group.

A record's offset is committed before the record is handed over, so no record is handed over twice. Three rules keep
a commit from passing a record that nobody got:

1. After a refused commit nothing is read until the group has been joined again, and then from its last commit.
2. A record that was fetched before a rebalance is never committed.
3. If the subscriber is cancelled during a commit, the commit is finished and then undone.
"""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition

from kinestream.errors import BrokerError, ForbiddenError
from kinestream.records import Record
from kinestream.transport.bus import Delivery, OffsetRange, Offsets
from kinestream.transport.filters import plain_group
from kinestream.transport.kafka.cluster import METADATA_AGE_MS, Cluster, Unreachable, try_commit
from kinestream.transport.kafka.listener import History
from kinestream.transport.kafka.reading import OffsetLookup

JOIN_TIMEOUT_S = 60.0  # Joining may have to wait until the group has dropped a dead member.
ERROR_POLL_S = 0.1  # How often to look for a refusal while joining.
CLOSE_TIMEOUT_S = 10.0  # How long closing waits for a commit that is under way.
METADATA_PREFIX = "partitions="  # This is stored with each commit; see `StartingPoints`.

Commits = Mapping[int, OffsetAndMetadata]  # By partition.


class StartingPoints:
    """Chooses where a group starts to read each partition.

    A new group starts at the end. A partition that is added later must be read from its start, even if the group was
    away at the time. To tell the two apart, each commit's metadata holds how many partitions there were when the group
    began.
    """

    def __init__(self, initial: Offsets) -> None:
        """`initial` is where a new group starts. It is fixed before joining, so no rebalance can move it on."""
        self._initial, self._original_count = dict(initial), len(initial)

    @property
    def metadata(self) -> str:
        return f"{METADATA_PREFIX}{self._original_count}"

    def choose(self, partitions: Iterable[int], commits: Commits, offset_range: OffsetRange) -> Offsets:
        """The offset at which to start each of these partitions, given the group's commits.

        >>> offset_range = OffsetRange(firsts={0: 0, 1: 0, 2: 0}, ends={0: 9, 1: 9, 2: 9})
        >>> StartingPoints(offset_range.ends).choose(range(3), {0: OffsetAndMetadata(4, "partitions=2")}, offset_range)
        {0: 4, 1: 9, 2: 0}
        """
        for number, commit in commits.items():
            # If this commit ever vanishes, its topic was deleted, and the new one must be read whole.
            self._initial.pop(number, None)
            self._original_count = min(self._original_count, _original_count(commit, commits))
        known = {number: offset for number, offset in self._initial.items() if number < self._original_count}
        known |= {number: commit.offset for number, commit in commits.items()}
        starts = {number: known.get(number, offset_range.firsts[number]) for number in partitions}
        # An offset past the end belongs to a topic that has since been made again.
        return {
            number: at if at <= offset_range.ends[number] else offset_range.firsts[number]
            for number, at in starts.items()
        }


def _original_count(commit: OffsetAndMetadata, commits: Commits) -> int:
    """Releases up to 0.4.0 wrote no metadata, but committed every partition that there was."""
    before, _, count = (commit.metadata or "").partition(METADATA_PREFIX)
    return int(count) if count.isdecimal() and not before else max(commits) + 1


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """A `Listener` that shares a topic's partitions with the other members of its group."""

    may_repeat = True

    def __init__(self, cluster: Cluster, offset_lookup: OffsetLookup, topic: str, group: str, history: History) -> None:
        self._cluster, self._offset_lookup, self._history = cluster, offset_lookup, history
        self._topic, self._group = topic, group
        self._consumer = cluster.consumer(
            group_id=group,
            fetch_max_wait_ms=100,
            session_timeout_ms=6000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=METADATA_AGE_MS,
        )
        self._starting_points: StartingPoints
        self._joined = asyncio.Event()  # Set once it has joined the group and fixed its starting offsets.
        self._claimable: Record | None = None  # The last record received, unless a rebalance has begun since.
        self._committing = asyncio.Lock()  # A rebalance and `aclose` wait for this lock.
        self._undoing: asyncio.Task[None] | None = None

    async def open(self, offset_range: OffsetRange, from_start: bool) -> None:
        with self._cluster.translating_errors("Read"):
            async with asyncio.timeout(JOIN_TIMEOUT_S):
                initial = await self._inherited(offset_range) or (
                    offset_range.firsts if from_start else offset_range.ends
                )
                self._starting_points = StartingPoints(initial)
                await self._consumer.start()
                self._consumer.subscribe([self._topic], listener=self)
                while not self._joined.is_set():
                    self._consumer.raise_group_error()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(ERROR_POLL_S):
                            await self._joined.wait()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._claimable = None
        async with self._committing:
            pass

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        try:
            with self._cluster.translating_errors("Read"):
                if not assigned or await self._seek_to_starts([tp.partition for tp in assigned]):
                    self._consumer.resume(*assigned)
                    self._joined.set()
        except Unreachable:
            self._consumer.rejoin()
        except BrokerError as error:
            self._consumer.report_group_error(error)

    async def receive(self) -> Delivery:
        with self._cluster.translating_errors("Read"):
            record = self._claimable = await self._consumer.getone()
        return self._history.deliver(record)

    async def claim(self, record: Record) -> bool:
        await self._committing.acquire()
        commit = asyncio.create_task(self._commit_past(record))
        try:
            await asyncio.wait([commit])  # Unlike a plain await, this lets the commit go on if we are cancelled.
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

    async def _inherited(self, offset_range: OffsetRange) -> Offsets | None:
        """Where the group of the same name with no filter has got to, if there is one."""
        if (plain := plain_group(self._group)) != self._group:
            with suppress(ForbiddenError), self._cluster.translating_errors():
                async with self._cluster.consumer(group_id=plain) as outsider:
                    if commits := await outsider.commits(self._topic, offset_range.ends):
                        return StartingPoints(offset_range.ends).choose(offset_range.ends, commits, offset_range)
        return None

    async def _seek_to_starts(self, partitions: list[int]) -> bool:
        """Also commits the starting offsets, so that a new group resumes there even if it takes no event."""
        count = max(len(self._consumer.partitions_for_topic(self._topic) or ()), max(partitions) + 1)
        commits = await self._consumer.commits(self._topic, range(count))
        offset_range = await self._offset_lookup.offset_range(self._topic, partitions)
        starts = self._starting_points.choose(partitions, commits, offset_range)
        for number, offset in self._history.begin(starts, offset_range.firsts).items():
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
        """Returns whether the commit was accepted. If not, it pauses the partitions until they are assigned again."""
        metadata = self._starting_points.metadata
        commits = {TopicPartition(self._topic, number): (offset, metadata) for number, offset in offsets.items()}
        with self._cluster.translating_errors("Read"):
            if self._consumer.is_member and await try_commit(self._consumer, commits):
                return True
        self._consumer.pause(*self._consumer.assignment())
        return False
