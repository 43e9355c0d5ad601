"""One partition, as the replica that owns it sees it."""

from bisect import bisect_left
from collections import deque
from itertools import accumulate
from operator import attrgetter

from kinestream.records import RecordLike
from kinestream.runtime.kafka.faust_consumer import Progress
from kinestream.runtime.kafka.poison_pill import PoisonPillDetector
from kinestream.runtime.kafka.snapshots import Snapshots

STEP_BYTES = 65_536  # a few frames, or a few thousand points
FULL_BATCHES = 2  # no more is fetched for a partition that has so many waiting
VALUE = attrgetter("value")


class AssignedPartition:
    def __init__(self, snapshots: Snapshots, mark: int) -> None:
        self.snapshots, self.partition, self.suspicion = snapshots, snapshots.partition, PoisonPillDetector(mark)
        self.inbox: deque[list[RecordLike]] = deque()  # as they were fetched
        self.served_at = self.saved_at = 0.0  # when its last turn ended, and its last checkpoint began
        self.committed: tuple[int, str] | None = None  # the offset and the note, by this replica
        self._taken = 0  # of the first of those
        self._goal: Progress | None = None
        self._caught_up_at = 0.0

    @property
    def is_full(self) -> bool:
        return len(self.inbox) >= FULL_BATCHES

    def take(self) -> list[RecordLike]:
        """The next few records, all from one fetch."""
        records = self.inbox[0][self._taken : self._taken + self.suspicion.step_records]
        sizes = [*accumulate(map(len, filter(None, map(VALUE, records))))]
        if sizes and sizes[-1] >= STEP_BYTES:
            del records[bisect_left(sizes, STEP_BYTES) + 1 :]
        self._taken += len(records)
        if self._taken == len(self.inbox[0]):
            self.inbox.popleft()
            self._taken = 0
        return records

    def caught_up_at(self, progress: Progress) -> float:
        """The latest moment all of whose records have been processed. It moves on under a steady lag too."""
        for goal in (self._goal or progress, progress):
            if self.partition.next_offset < min(goal.end, progress.end):
                self._goal = goal
                break
            self._goal, self._caught_up_at = None, goal.as_of
        return self._caught_up_at

    def note(self, mark: int = 0) -> str:
        """What is committed beside its offset."""
        return f"{self.snapshots.base} {mark}" if mark else str(self.snapshots.base)


def read_note(note: str) -> tuple[int, int]:
    """Where a restore starts, and the mark of suspicion."""
    base, _, mark = note.partition(" ")
    return int(base) if base.isdecimal() else 0, int(mark) if mark.isdecimal() else 0
