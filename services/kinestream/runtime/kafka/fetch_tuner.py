"""Adapts Kafka's `fetch.min.bytes` and `fetch.max.wait.ms` to the load.

A busy service lets the broker gather larger batches, and an idle one asks less often. Otherwise a fetch returns as soon
as there is a record.
"""

from dataclasses import dataclass

WAIT_S = 0.25  # An empty fetch returns after this long, which bounds how stale a partition's progress gets.
IDLE_WAIT_S = 2.0  # An idle service waits longer, to save CPU time. A record still ends the wait at once.
IDLE_AFTER_S = 15.0  # A service is idle once no record has come for this long.
BUSY_RATE = 1000  # In records a second. A fetch costs as much as 100 records, so above this rate batching pays.
RATE_WINDOW_S = 0.25  # The rate is measured over this long.
BUSY_MIN_BYTES = 32_768  # A busy service's fetch waits for this much, or until the stage's `linger_s` is over.


@dataclass
class FetchTuner:
    """The caller passes in the times, from a monotonic clock."""

    linger_s: float  # See `Stage.linger_s`.
    last_record_at: float  # When a fetch last returned a record.
    wait_s: float = WAIT_S  # How long a fetch may wait for its first record.
    _busy: bool = False
    _window_began: float = 0.0
    _window_records: int = 0

    def observe(self, fetched: int, now: float) -> None:
        """Counts the records that one fetch returned."""
        self._window_records += fetched
        if now - self._window_began >= RATE_WINDOW_S:
            self._busy = self._window_records > BUSY_RATE * (now - self._window_began)
            self._window_began, self._window_records = now, 0
        if fetched:
            self.last_record_at = now
        self.wait_s = IDLE_WAIT_S if now - self.last_record_at > IDLE_AFTER_S else WAIT_S

    @property
    def request(self) -> tuple[int, int]:
        """How many bytes the broker should wait for, and for how many milliseconds at most."""
        min_bytes, wait_s = (BUSY_MIN_BYTES, self.linger_s) if self._busy and self.linger_s else (1, self.wait_s)
        return min_bytes, int(1000 * wait_s)
