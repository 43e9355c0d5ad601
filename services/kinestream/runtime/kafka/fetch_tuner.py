"""How long the broker is asked to hold a fetch."""

from dataclasses import dataclass

# How stale a partition's progress may get, and that once nothing has come for a while. A record ends the wait.
WAIT_S, RESTING_WAIT_S, RESTING_AFTER_S = 0.25, 2.0, 15.0
# A fetch costs as much as a hundred records, so above this many a second the broker gathers them.
BUSY_RATE, RATE_WINDOW_S, GATHERED_BYTES = 1000, 0.25, 32_768


@dataclass
class FetchTuner:
    """Times are a monotonic clock's, passed in."""

    linger_s: float  # the stage's
    heard_at: float
    wait_s: float = WAIT_S  # for any record
    _busy: bool = False
    _window_began: float = 0.0
    _window_records: int = 0

    def note(self, fetched: int, now: float) -> None:
        self._window_records += fetched
        if now - self._window_began >= RATE_WINDOW_S:
            self._busy = self._window_records > BUSY_RATE * (now - self._window_began)
            self._window_began, self._window_records = now, 0
        if fetched:
            self.heard_at = now
        self.wait_s = RESTING_WAIT_S if now - self.heard_at > RESTING_AFTER_S else WAIT_S

    @property
    def request(self) -> tuple[int, int]:
        """The bytes that the broker waits for, and for how many milliseconds at most."""
        least_bytes, wait_s = (GATHERED_BYTES, self.linger_s) if self._busy and self.linger_s else (1, self.wait_s)
        return least_bytes, int(1000 * wait_s)
