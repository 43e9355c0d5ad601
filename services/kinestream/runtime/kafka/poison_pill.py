"""Finds a poison pill: a record that kills the process that reads it, for example by a crash in native code.

Before a new owner processes a partition's first records, it commits a crash count in the offset's metadata. The next
ordinary commit clears that count. So an owner that finds a count knows that the previous owner died there. It then
commits before every step, and after another death it takes one record at a time, until the record at fault is known and
can be skipped.
"""

STEP_RECORDS = 200  # An ordinary step has up to this many records.
CAREFUL_STEPS = 250  # After this many steps without a death, the last death is put down to chance.
ISOLATE_AT = 2  # From this crash count on, records are processed one at a time.
SKIP_AT = 4  # At this crash count, one record has killed the process twice by itself.


class PoisonPillDetector:
    def __init__(self, crash_count: int = 0) -> None:
        self._crash_count, self._steps = crash_count, 0

    @property
    def step_records(self) -> int:
        return 1 if self._crash_count >= ISOLATE_AT and self._steps < CAREFUL_STEPS else STEP_RECORDS

    @property
    def should_skip(self) -> bool:
        """Whether the next record is the poison pill."""
        return self._crash_count >= SKIP_AT and not self._steps

    def step(self) -> int:
        """Counts a step. Returns the crash count to commit before it, or 0 if no commit is needed."""
        self._steps += 1
        if self._steps == 1:
            return self._crash_count + 1
        return min(self._crash_count + 1, SKIP_AT - 1) if self._crash_count and self._steps <= CAREFUL_STEPS else 0
