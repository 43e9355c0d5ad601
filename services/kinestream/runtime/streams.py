"""What a runtime remembers about the streams of one partition."""

from dataclasses import dataclass, field
from typing import Any, Generic

from kinestream.stage import State
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.origins import Origin

# A sensor is silent after this many of its usual spacings between records, within these bounds.
SILENT_SPACINGS, SILENCE_S = 3.0, (1.0, 5.0)


@dataclass(slots=True)
class Stream(Generic[State]):
    """A stage's state for one stream, and how far it has got. This is what a snapshot holds."""

    state: State
    offset: int = -1  # of its last record
    outputs: int = 0  # made from that record so far
    newest_ms: int = -1  # the latest sensor time among its records
    last_ms: int = -1  # and that of its last record
    spacing_s: float = 0.0  # a running mean of the time between its records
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
            gap_s = min(abs(received_ms - self.last_ms) / 1000, SILENCE_S[1])
            self.spacing_s += (gap_s - self.spacing_s) * (0.25 if self.spacing_s else 1.0)
        self.offset, self.outputs = offset, 0
        self.last_ms, self.newest_ms = received_ms, max(self.newest_ms, received_ms)
        return True

    @property
    def silence_s(self) -> float:
        return min(max(SILENT_SPACINGS * self.spacing_s, SILENCE_S[0]), SILENCE_S[1])


@dataclass
class Partition:
    """Times are the runtime's own clock, passed in."""

    number: int
    streams: dict[str, Stream[Any]] = field(default_factory=dict)
    next_offset: int = 0
    changed: set[str] = field(default_factory=set)  # since the last checkpoint; expired streams too
    _talking: dict[str, float] = field(default_factory=dict)  # when each was last heard
    _silent: dict[str, float] = field(default_factory=dict)  # when each was found silent, oldest first

    def heard(self, stream_id: str, now: float) -> None:
        self._silent.pop(stream_id, None)
        self._talking[stream_id] = now

    def fall_silent(self, now: float) -> list[str]:
        """The streams that have just become silent."""
        quiet = [s for s, heard in self._talking.items() if now - heard > self.streams[s].silence_s]
        for stream_id in quiet:
            del self._talking[stream_id]
            self._silent[stream_id] = now
        return quiet

    def expire(self, now: float) -> None:
        while self._silent:
            stream_id, since = next(iter(self._silent.items()))
            if now - since < STREAM_EXPIRY_S:
                break
            del self._silent[stream_id], self.streams[stream_id]
            self.changed.add(stream_id)
