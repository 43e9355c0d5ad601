"""The streams of one partition: their states, the detection of repeated records, and the detection of silence.

A sensor may stop in mid-movement without saying so. Its stream is then called silent after a timeout that adapts to how
often it sends, and the stage decides what was pending. Records that are only held up must not be taken for silence, so
the timeout is longer after an outage, and when many streams stop at once. A silent stream is forgotten after
`STREAM_EXPIRY_S`.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from math import inf
from typing import Any, Generic

from kinestream.stage import State
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.origins import Origin

SILENT_SPACINGS = 3.0  # A sensor is silent after this many of its usual spacings between records.
MIN_SILENCE_S = 1.0  # That timeout is at least this long, to allow for jitter.
MAX_SILENCE_S = 5.0  # It is at most this long, to limit an event's delay.
# A sensor that uploads in batches is silent only after this many times the span of its last batch.
SILENT_SPANS = 1.5
MAX_SPAN_S = 80.0  # A longer batch counts as this long, so no event waits for more than two minutes.
OUTAGE_S = 2.0  # A broker that has not answered for this long may have kept the sensors waiting too.
GRACE_PERIOD_S = 10.0  # After such an outage, the sensors get this long to reconnect.
# When at least this many streams, and half of a partition's, stop together, they are probably held up on their way.
# They then get the longest timeout.
MIN_STOPPED_TOGETHER = 3
TOGETHER_S = 0.3  # Streams stop together if their last records come within this time.


@dataclass(slots=True)
class Stream(Generic[State]):
    """A stage's state for one stream, and how far it has got. This is what a snapshot holds."""

    state: State
    offset: int = -1  # The offset of its last record.
    outputs: int = 0  # How many outputs have been made from that record so far.
    newest_ms: int = -1  # The latest Kafka time among the sensor records behind its records.
    last_ms: int = -1  # That time for its last record.
    spacing_s: float = 0.0  # An exponential moving average of the time between its records.
    lead_s: float = 0.0  # How far the sensor's clock has run ahead of the records' arrival; see `note_span`.
    # For each "service/partition" that writes to it, the offset and the index of the last `Origin`.
    origins: dict[str, tuple[int, int]] = field(default_factory=dict)

    def admit(self, offset: int, received_ms: int, origin: Origin | None) -> bool:
        """Counts a record as read. Returns False if it is a repeat, from a replay here or in the service before.

        A repeat is never newer than what was seen. A record that is newer, yet has an old offset, comes from a topic
        that was deleted and created again.
        """
        seen = offset <= self.offset
        if origin:
            source, position = f"{origin.service}/{origin.partition}", (origin.offset, origin.index)
            seen = seen or position <= self.origins.get(source, (-1, -1))
        if seen and received_ms <= self.newest_ms:
            return False
        if origin:
            self.origins[source] = position
        if self.last_ms >= 0:
            gap_s = abs(received_ms - self.last_ms) / 1000
            if gap_s > MAX_SILENCE_S:
                gap_s = MAX_SILENCE_S
            self.spacing_s += (gap_s - self.spacing_s) * (0.25 if self.spacing_s else 1.0)
        self.offset, self.outputs, self.last_ms = offset, 0, received_ms
        if received_ms > self.newest_ms:
            self.newest_ms = received_ms
        return True

    def note_span(self, span_s: float, waited_s: float, ends: bool) -> None:
        """Counts a record that moved the sensor's clock by `span_s`, and came `waited_s` after the one before.

        A batch may be one record or a burst of them, so spans add up in a leaky bucket. It leaks twice as fast as a
        live sensor fills it, so such a sensor's lead is just the span of its last record.
        """
        remaining_s = max(self.lead_s - 2 * abs(waited_s), 0.0)
        self.lead_s = 0.0 if ends else min(remaining_s + max(span_s, 0.0), MAX_SPAN_S)

    @property
    def silence_s(self) -> float:
        """How long the sensor may send nothing before it counts as silent."""
        by_spacing = min(max(SILENT_SPACINGS * self.spacing_s, MIN_SILENCE_S), MAX_SILENCE_S)
        return max(by_spacing, SILENT_SPANS * self.lead_s)


@dataclass
class Partition:
    """Every stream of one partition. Each is either active or silent. The caller passes in all times."""

    number: int
    streams: dict[str, Stream[Any]] = field(default_factory=dict)
    next_offset: int = 0
    safe_offset: float = inf  # The committed offset. The records before it will not be read again.
    capacity_factor: int = 1  # It may hold this many times a stage's `max_streams`.
    changed: set[str] = field(default_factory=set)  # The streams changed or forgotten since the last checkpoint.
    # When each active stream's last record was processed, oldest first.
    active: OrderedDict[str, float] = field(default_factory=OrderedDict)
    # When each silent stream was found to be silent, oldest first.
    _silent: OrderedDict[str, float] = field(default_factory=OrderedDict)
    _answered_at: float = inf  # When the broker last answered.
    _outage_ended: float = -inf

    def touch(self, stream_ids: Iterable[str], now: float) -> None:
        """Marks these streams as active, with a record at `now`."""
        active = self.active
        for stream_id in stream_ids:
            if stream_id in active:
                active.move_to_end(stream_id)
            else:
                self._silent.pop(stream_id, None)
            active[stream_id] = now

    def note_contact(self, answered_at: float) -> None:
        """Takes the time of the broker's last answer, and starts a grace period if it came after an outage."""
        if answered_at - self._answered_at > OUTAGE_S:
            self.start_grace_period(answered_at)
        # An idle service seldom asks the broker, so a long wait is then no sign of an outage.
        self._answered_at = answered_at if answered_at and self.active else inf

    def start_grace_period(self, now: float) -> None:
        """For `GRACE_PERIOD_S` from `now`, no stream whose last record came before `now` is judged silent."""
        self._outage_ended = max(self._outage_ended, now)

    def in_grace_period(self, now: float) -> bool:
        return now < self._outage_ended + GRACE_PERIOD_S

    def longest_idle_s(self, now: float) -> float:
        """The longest time for which any active stream has sent nothing."""
        return now - next(iter(self.active.values()), now)

    def mark_silent(self, now: float) -> list[str]:
        """Marks as silent the streams whose timeout has passed, and returns them."""
        excused_until = self._outage_ended if self.in_grace_period(now) else -inf
        candidates = takewhile(lambda pair: now - pair[1] > MIN_SILENCE_S, self.active.items())
        quiet = [s for s, last in candidates if last > excused_until and now - last > self.streams[s].silence_s]
        if quiet and now - (stopped := self.active[quiet[0]]) < MAX_SILENCE_S and self._stopped_together(stopped):
            return []
        for stream_id in quiet:
            del self.active[stream_id]
            self._silent[stream_id] = now
        return quiet

    def expired(self, now: float) -> list[str]:
        return [s for s, _ in takewhile(lambda pair: now - pair[1] >= STREAM_EXPIRY_S, self._silent.items())]

    def surplus(self, capacity: int) -> list[str]:
        """The least recently used streams that it has no room for.

        A stream with uncommitted records is left out, because a replay of those needs its state in order to detect
        repeats.
        """
        oldest = islice(chain(self._silent, self.active), max(len(self.streams) - self.capacity_factor * capacity, 0))
        return [stream_id for stream_id in oldest if self.streams[stream_id].offset < self.safe_offset]

    def forget(self, stream_id: str) -> None:
        self._silent.pop(stream_id, None)
        self.active.pop(stream_id, None)
        del self.streams[stream_id]
        self.changed.add(stream_id)

    def _stopped_together(self, since: float) -> bool:
        together = sum(last >= since for last in takewhile(lambda at: at <= since + TOGETHER_S, self.active.values()))
        return together >= max(MIN_STOPPED_TOGETHER, len(self.active) / 2)
