"""Decides what the bridge sends, and how far it may commit. This module does not use Kafka.

Every message carries its origin, so the services drop the duplicates that a crash or a second bridge causes. The
services cannot tell a stream that has stopped from a bridge that is down, so the bridge itself sends `silent` when a
stream of the source stops.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from kinestream.connectors.bridge.fields import Fields
from kinestream.connectors.bridge.reorder_buffer import ReorderBuffer, SourceRecord
from kinestream.errors import explain
from kinestream.paths.preprocess import DEFAULT_MAX_GAP_S
from kinestream.records import ProducerRecord, Record, points_record
from kinestream.runtime.dead_letters import DeadLetterWriter
from kinestream.runtime.streams import MAX_SILENCE_S, Partition, Stream
from kinestream.transport.bus import Offsets
from kinestream_schemas.origins import ORIGIN_HEADER, Origin
from kinestream_schemas.trajectories import TICKS_PER_SECOND, Points

REORDER_S = 0.25  # A record that is not keyed by its stream waits this long for earlier ones in other partitions.
BLOCKED_S = 1.0  # Under a backlog, a transaction that has been open for this long suspends the detection of silence.
MAX_HELD_BYTES = 64 * 2**20  # Once the reorder buffer holds this much, only the slowest partition is read.
SILENT = b'{"silent":true}'


class SourceProgress(NamedTuple):
    """How far one partition of the source has been read."""

    as_of: float  # When the broker last answered for it.
    behind_ms: float | None = None  # The timestamp of the last record read, if there are more to read.
    hidden_since: float | None = None  # An open transaction may be hiding the records written since this time.

    @property
    def complete_at(self) -> float:
        """Unless the partition is behind, every record that was written before this time has been read."""
        return self.as_of if self.hidden_since is None else self.hidden_since


class Relay:
    def __init__(self, source: str, fields: Fields, dead_letters: DeadLetterWriter, partitions: int) -> None:
        self._origin, self._fields, self._dead_letters, self._is_spread = (
            f"bridge.{source}",
            fields,
            dead_letters,
            partitions > 1,
        )
        self._buffer, self._streams = ReorderBuffer(), Partition(0)

    @property
    def is_full(self) -> bool:
        return self._buffer.size > MAX_HELD_BYTES

    @property
    def open_streams(self) -> int:
        return len(self._streams.streams)

    def start_grace_period(self, now: float) -> None:
        """Delays the detection of silence after a broker outage, since producers may take longer to reconnect."""
        self._streams.start_grace_period(now)

    def take(self, records: Iterable[Record], now: float) -> list[ProducerRecord]:
        """Converts records of the source. Returns what can be sent at once, and holds what must be reordered."""
        outgoing = []
        for record in records:
            if record.value is None:  # This is a tombstone, which deletes its key from a compacted topic.
                continue
            try:
                stream, points = self._fields.read(record.key, record.value, record.timestamp / 1000)
                message = points_record(stream, points.model_dump_json(exclude_unset=True).encode()).value
            except ValueError as error:
                outgoing.append(self._dead_letters.refused(record.partition, record, None, explain(error)))
                continue
            position = record.partition, record.offset, max(record.timestamp, 0)
            source = SourceRecord(
                stream, *position, points.t[0] if points.t else inf, now, message, points.end, _clock_of(points)
            )
            if self._is_spread and record.key != stream.encode():
                self._buffer.add(source)
            else:
                outgoing.append(self._relay(source, now))
        return outgoing

    def advance(self, progress: Sequence[SourceProgress], now: float) -> list[ProducerRecord]:
        """Returns the held records and the `silent` messages that are due, given how far each partition was read."""
        caught_up = [partition for partition in progress if partition.behind_ms is None]
        as_of = min((partition.as_of for partition in caught_up), default=now)
        complete_at = min((partition.complete_at for partition in caught_up), default=now)
        behind_ms = min((partition.behind_ms for partition in progress if partition.behind_ms is not None), default=inf)
        overflows = self._buffer.size > 2 * MAX_HELD_BYTES  # This happens if producers' clocks are far apart.
        due = self._buffer.release(inf, inf) if overflows else self._buffer.release(complete_at - REORDER_S, behind_ms)
        outgoing = [self._relay(source, now) for source in due]

        streams = self._streams
        streams.note_contact(as_of)
        if streams.in_grace_period(now):  # The source's partitions come back one by one.
            silent = []
        elif behind_ms == inf:
            silent = streams.mark_silent(complete_at - REORDER_S)
        else:
            silent = self._left_behind(behind_ms) if as_of - complete_at < BLOCKED_S else []
        for stream_id in silent:
            outgoing.append(self._record(streams.streams[stream_id].state, SILENT, index=1))
        for stream_id in streams.expired(now) if behind_ms == inf else silent:
            streams.forget(stream_id)
        streams.changed.clear()
        return outgoing

    def resume_from(self, positions: Offsets) -> Offsets:
        """The offsets to commit. A new bridge must reread each held record, and the last of each active stream."""
        starts = dict(positions)
        for source in (*self._buffer.oldest(), *(self._streams.streams[s].state for s in self._streams.active)):
            starts[source.partition] = min(starts[source.partition], source.offset)
        return starts

    def _left_behind(self, behind_ms: float) -> list[str]:
        """Under a backlog, the streams that stopped long before the records now being read."""
        stopped = []
        for stream_id in self._streams.active:
            stream = self._streams.streams[stream_id]
            if (idle_s := (behind_ms - stream.last_ms) / 1000) <= MAX_SILENCE_S:
                break
            if idle_s > stream.silence_s:
                stopped.append(stream_id)
        return stopped

    def _relay(self, source: SourceRecord, now: float) -> ProducerRecord:
        if (stream := self._streams.streams.get(source.stream)) is None:
            stream = self._streams.streams[source.stream] = Stream(source)
        stream.note_span(_span_s(stream.state, source), (source.received_ms - stream.last_ms) / 1000, source.ends)
        stream.admit(stream.offset + 1, source.received_ms, None)
        stream.state = source._replace(message=b"")
        self._streams.touch([source.stream], now)
        if source.ends:  # A stream that has ended needs no `silent` message.
            self._streams.forget(source.stream)
        return self._record(source, source.message, index=0)

    def _record(self, source: SourceRecord, message: bytes, index: int) -> ProducerRecord:
        origin = Origin(self._origin, source.partition, source.offset, index, source.received_ms)
        return points_record(source.stream, message)._replace(headers=[(ORIGIN_HEADER, origin.encode())])


def _clock_of(points: Points) -> tuple[float, float] | None:
    """The first and the last time in seconds, or None if the points are too far apart to be one movement.

    They also seem so when their time unit comes from a stream setting, which the bridge does not know.
    """
    if not points.t:
        return None
    first, last = (t / TICKS_PER_SECOND[points.time_unit or "s"] for t in (points.t[0], points.t[-1]))
    return (first, last) if last - first <= DEFAULT_MAX_GAP_S * (len(points.t) - 1) else None


def _span_s(previous: SourceRecord, source: SourceRecord) -> float:
    """How far a record moves its sensor's clock."""
    if source.clock is None:
        return 0.0
    first, last = source.clock
    before = previous.clock[1] if previous.clock else first
    return last - (before if 0 <= first - before <= DEFAULT_MAX_GAP_S else first)
