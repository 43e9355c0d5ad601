"""What the bridge sends, and how far it may commit. It knows no Kafka.

Every message carries its origin, so the services drop what a crash or a second bridge sends again. They leave silence
to the bridge, which may only be down: it sends `silent` when a stream of the source stops.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from kinestream.bridge.fields import Fields
from kinestream.bridge.ordering import Orderer, Reading
from kinestream.errors import explain
from kinestream.runtime.bus import Offsets
from kinestream.runtime.letters import Letters
from kinestream.runtime.records import Outgoing, Record, points_record
from kinestream.runtime.streams import SILENCE_S, Partition, Stream
from kinestream_schemas.origins import ORIGIN_HEADER, Origin

REORDER_S = 0.25  # a record that is not keyed by its stream waits this long for earlier ones in other partitions
HELD_BYTES = 64 * 2**20
SILENT = b'{"silent":true}'


class Front(NamedTuple):
    """How far one partition of the source has been read."""

    as_of: float  # when the broker last answered for it
    behind_ms: float | None = None  # if it has more, the Kafka time of its last record read


class Relay:
    def __init__(self, source: str, fields: Fields, letters: Letters, partitions: int) -> None:
        self._origin, self._fields, self._letters, self._is_spread = f"bridge.{source}", fields, letters, partitions > 1
        self._orderer, self._streams = Orderer(), Partition(0)

    @property
    def is_full(self) -> bool:
        return self._orderer.size > HELD_BYTES

    @property
    def open_streams(self) -> int:
        return len(self._streams.streams)

    def be_patient(self, now: float) -> None:
        """The broker was down, and its producers may take longer to come back."""
        self._streams.be_patient(now)

    def take(self, records: Iterable[Record], now: float) -> list[Outgoing]:
        outgoing = []
        for record in records:
            try:
                stream, points = self._fields.read(record.key, record.value, record.timestamp / 1000)
                message = points_record(stream, points.model_dump_json(exclude_unset=True).encode()).value
            except ValueError as error:
                outgoing.append(self._letters.refused(record.partition, record, None, explain(error)))
                continue
            place = record.partition, record.offset, max(record.timestamp, 0)
            reading = Reading(stream, *place, points.t[0] if points.t else inf, now, message, points.end)
            if self._is_spread and record.key != stream.encode():
                self._orderer.add(reading)
            else:
                outgoing.append(self._relay(reading, now))
        return outgoing

    def advance(self, fronts: Sequence[Front], now: float) -> list[Outgoing]:
        """What is due, now that the partitions have been read this far."""
        as_of = min((front.as_of for front in fronts if front.behind_ms is None), default=now)
        behind_ms = min((front.behind_ms for front in fronts if front.behind_ms is not None), default=inf)
        overflows = self._orderer.size > 2 * HELD_BYTES  # its producers' clocks are far apart
        due = self._orderer.release(inf, inf) if overflows else self._orderer.release(as_of - REORDER_S, behind_ms)
        outgoing = [self._relay(reading, now) for reading in due]

        streams = self._streams
        streams.note_contact(as_of)
        if streams.is_patient(now):  # the source's partitions come back one by one
            silent = []
        else:
            silent = streams.fall_silent(as_of - REORDER_S) if behind_ms == inf else self._left_behind(behind_ms)
        for stream_id in silent:
            outgoing.append(self._record(streams.streams[stream_id].state, SILENT, index=1))
        for stream_id in streams.expired(now) if behind_ms == inf else silent:
            streams.forget(stream_id)
        streams.changed.clear()
        return outgoing

    def resume_from(self, positions: Offsets) -> Offsets:
        """A new bridge must meet again each record that is held, and each stream whose silence is still owed."""
        starts = dict(positions)
        for reading in (*self._orderer.oldest(), *(self._streams.streams[s].state for s in self._streams.talking)):
            starts[reading.partition] = min(starts[reading.partition], reading.offset)
        return starts

    def _left_behind(self, behind_ms: float) -> list[str]:
        """Under a backlog, the streams that stopped long before the records now being read."""
        stopped = []
        for stream_id in self._streams.talking:
            if self._streams.streams[stream_id].last_ms >= behind_ms - 1000 * SILENCE_S[1]:
                break
            stopped.append(stream_id)
        return stopped

    def _relay(self, reading: Reading, now: float) -> Outgoing:
        if (stream := self._streams.streams.get(reading.stream)) is None:
            stream = self._streams.streams[reading.stream] = Stream(reading)
        stream.admit(stream.offset + 1, reading.received_ms, None)
        stream.state = reading._replace(message=b"")
        self._streams.heard([reading.stream], now)
        if reading.ends:  # so no silence is owed
            self._streams.forget(reading.stream)
        return self._record(reading, reading.message, index=0)

    def _record(self, reading: Reading, message: bytes, index: int) -> Outgoing:
        origin = Origin(self._origin, reading.partition, reading.offset, index, reading.received_ms)
        return points_record(reading.stream, message)._replace(headers=[(ORIGIN_HEADER, origin.encode())])
