"""What a replica holds for one partition that is assigned to it: fetched records, a watermark, and the last commit."""

from bisect import bisect_left
from collections import deque
from itertools import accumulate
from operator import attrgetter

from kinestream.records import RecordLike
from kinestream.runtime.kafka.faust_consumer import Progress
from kinestream.runtime.kafka.poison_pill import PoisonPillDetector
from kinestream.runtime.kafka.snapshots import Snapshots

MAX_STEP_BYTES = 65_536  # One step processes about this much, which is a few frames or a few thousand points.
MAX_WAITING_FETCHES = 2  # Backpressure: a partition is paused while this many of its fetches are waiting.
VALUE = attrgetter("value")


class AssignedPartition:
    def __init__(self, snapshots: Snapshots, crash_count: int) -> None:
        self.snapshots, self.partition, self.poison_pills = (
            snapshots,
            snapshots.partition,
            PoisonPillDetector(crash_count),
        )
        self.inbox: deque[list[RecordLike]] = deque()  # The records that wait to be processed, a list for each fetch.
        self.served_at = 0.0  # When its last turn ended, by the monotonic clock.
        self.saved_at = 0.0  # When its last checkpoint began, by the same clock.
        self.committed: tuple[int, str] | None = None  # The offset and the metadata that this replica last committed.
        self._taken = 0  # How many records of the inbox's first fetch have been taken.
        # The broker's answer that the watermark will move to, once its records are processed.
        self._goal: Progress | None = None
        self._watermark = 0.0

    @property
    def is_full(self) -> bool:
        return len(self.inbox) >= MAX_WAITING_FETCHES

    def take(self) -> list[RecordLike]:
        """Removes and returns the records for the next step. They all come from one fetch."""
        records = self.inbox[0][self._taken : self._taken + self.poison_pills.step_records]
        sizes = [*accumulate(map(len, filter(None, map(VALUE, records))))]
        if sizes and sizes[-1] >= MAX_STEP_BYTES:
            del records[bisect_left(sizes, MAX_STEP_BYTES) + 1 :]
        self._taken += len(records)
        if self._taken == len(self.inbox[0]):
            self.inbox.popleft()
            self._taken = 0
        return records

    def watermark(self, progress: Progress) -> float:
        """The latest time such that every record written before it has been processed.

        An earlier answer of the broker is kept as a goal until it is reached, so the watermark also advances under a
        steady lag.
        """
        for goal in (self._goal or progress, progress):
            if self.partition.next_offset < min(goal.end, progress.end):
                self._goal = goal
                break
            self._goal, self._watermark = None, goal.as_of
        return self._watermark

    def commit_metadata(self, crash_count: int = 0) -> str:
        """The text that is committed with the offset. `parse_commit_metadata` reads it."""
        return f"{self.snapshots.restore_offset} {crash_count}" if crash_count else str(self.snapshots.restore_offset)


def parse_commit_metadata(metadata: str) -> tuple[int, int]:
    """Returns the state topic's offset at which a restore starts, and the crash count of `poison_pill.py`."""
    restore_offset, _, crash_count = metadata.partition(" ")
    return int(restore_offset) if restore_offset.isdecimal() else 0, int(crash_count) if crash_count.isdecimal() else 0
