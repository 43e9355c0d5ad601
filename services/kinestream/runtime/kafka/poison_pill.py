"""Finds a record that kills the process that reads it, as by a crash in native code, so that it can be passed over.

Before a partition's first records are processed, a mark is committed beside its offset, and the next ordinary commit
takes it away. So a new owner who finds a mark knows that the last one died there, and goes on in smaller steps, with a
higher mark before each.
"""

STEP_RECORDS = 200
CAREFUL_STEPS = 250  # after so many without a death, the last one was chance
ALONE, CONVICTED = 2, 4  # the marks from which records go one at a time, and at which one has killed twice by itself


class PoisonPillDetector:
    def __init__(self, mark: int = 0) -> None:
        self._found, self._steps = mark, 0

    @property
    def step_records(self) -> int:
        return 1 if self._found >= ALONE and self._steps < CAREFUL_STEPS else STEP_RECORDS

    @property
    def convicts(self) -> bool:
        """Whether the next record is the one."""
        return self._found >= CONVICTED and not self._steps

    def step(self) -> int:
        """The mark to commit before the next step, or 0 if none is needed."""
        self._steps += 1
        if self._steps == 1:
            return self._found + 1
        return min(self._found + 1, CONVICTED - 1) if self._found and self._steps <= CAREFUL_STEPS else 0
