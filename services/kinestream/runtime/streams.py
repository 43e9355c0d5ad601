"""What a runtime remembers about the streams of one partition."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from math import inf
from typing import Any, Generic

from kinestream.stage import State
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.origins import Origin

# A sensor is silent after this many of its usual spacings between records, within these bounds.
SILENT_SPACINGS, SILENCE_S = 3.0, (1.0, 5.0)
# A sensor that uploads in batches is silent only after this many times the span of its last batch.
SILENT_SPANS = 1.5
MAX_SPAN_S = 80.0
# A broker that has not answered for so long may have kept sensors waiting too, and they get so long to come back.
OUTAGE_S, PATIENCE_S = 2.0, 10.0
# So many streams, if they are half of a partition's, that stop within this time of each other are more likely held up
# on their way than over. They get the longest silence.
CROWD, TOGETHER_S = 3, 0.3


@dataclass(slots=True)
class Stream(Generic[State]):
    """A stage's state for one stream, and how far it has got. This is what a snapshot holds."""

    state: State
    offset: int = -1  # of its last record
    outputs: int = 0  # made from that record so far
    newest_ms: int = -1  # the latest sensor time among its records
    last_ms: int = -1  # and that of its last record
    spacing_s: float = 0.0  # a running mean of the time between its records
    lead_s: float = 0.0  # how far the sensor's clock has run ahead of the records' arrival; see `note_span`
    origins: dict[str, tuple[int, int]] = field(default_factory=dict)  # offset and index, by service/partition

    def admit(self, offset: int, received_ms: int, origin: Origin | None) -> bool:
        """Counts a record as read. False if it is a repeat, from a replay here or at the service before.

        A repeat is never newer than what was seen. A record that is newer, yet has an old offset, comes from
        a topic that was deleted and made again.
        """
        seen = offset <= self.offset
        if origin:
            source, place = f"{origin.service}/{origin.partition}", (origin.offset, origin.index)
            seen = seen or place <= self.origins.get(source, (-1, -1))
        if seen and received_ms <= self.newest_ms:
            return False
        if origin:
            self.origins[source] = place
        if self.last_ms >= 0:
            gap_s = abs(received_ms - self.last_ms) / 1000
            if gap_s > SILENCE_S[1]:
                gap_s = SILENCE_S[1]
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
        by_spacing = min(max(SILENT_SPACINGS * self.spacing_s, SILENCE_S[0]), SILENCE_S[1])
        return max(by_spacing, SILENT_SPANS * self.lead_s)


@dataclass
class Partition:
    """Times are the runtime's own clock, passed in."""

    number: int
    streams: dict[str, Stream[Any]] = field(default_factory=dict)
    next_offset: int = 0
    safe_offset: float = inf  # the records before it will not be read again
    breadth: int = 1  # how many partitions' worth of streams it may hold
    changed: set[str] = field(default_factory=set)  # since the last checkpoint; forgotten streams too
    active: OrderedDict[str, float] = field(default_factory=OrderedDict)  # when each was last heard, oldest first
    _silent: OrderedDict[str, float] = field(default_factory=OrderedDict)  # when each was found silent, likewise
    _contact: float = inf
    _outage_ended: float = -inf

    def heard(self, stream_ids: Iterable[str], now: float) -> None:
        talking = self.active
        for stream_id in stream_ids:
            if stream_id in talking:
                talking.move_to_end(stream_id)
            else:
                self._silent.pop(stream_id, None)
            talking[stream_id] = now

    def note_contact(self, answered_at: float) -> None:
        if answered_at - self._contact > OUTAGE_S:
            self.start_grace_period(answered_at)
        self._contact = answered_at if answered_at and self.active else inf  # at rest, it is seldom asked

    def start_grace_period(self, now: float) -> None:
        """With the streams that were last heard before now."""
        self._outage_ended = max(self._outage_ended, now)

    def in_grace_period(self, now: float) -> bool:
        return now < self._outage_ended + PATIENCE_S

    def unheard_s(self, now: float) -> float:
        """The longest among the streams that are not yet silent."""
        return now - next(iter(self.active.values()), now)

    def mark_idle(self, now: float) -> list[str]:
        """The streams that have just become silent."""
        excused_until = self._outage_ended if self.in_grace_period(now) else -inf
        unheard = takewhile(lambda pair: now - pair[1] > SILENCE_S[0], self.active.items())
        quiet = [s for s, heard in unheard if heard > excused_until and now - heard > self.streams[s].silence_s]
        if quiet and now - (stopped := self.active[quiet[0]]) < SILENCE_S[1] and self._stopped_together(stopped):
            return []
        for stream_id in quiet:
            del self.active[stream_id]
            self._silent[stream_id] = now
        return quiet

    def expired(self, now: float) -> list[str]:
        return [s for s, _ in takewhile(lambda pair: now - pair[1] >= STREAM_EXPIRY_S, self._silent.items())]

    def surplus(self, capacity: int) -> list[str]:
        """The longest unheard of the streams that it has no room for. A replay must not meet one that is forgotten."""
        oldest = islice(chain(self._silent, self.active), max(len(self.streams) - self.breadth * capacity, 0))
        return [stream_id for stream_id in oldest if self.streams[stream_id].offset < self.safe_offset]

    def forget(self, stream_id: str) -> None:
        self._silent.pop(stream_id, None)
        self.active.pop(stream_id, None)
        del self.streams[stream_id]
        self.changed.add(stream_id)

    def _stopped_together(self, since: float) -> bool:
        crowd = sum(heard >= since for heard in takewhile(lambda at: at <= since + TOGETHER_S, self.active.values()))
        return crowd >= max(CROWD, len(self.active) / 2)
