"""Runs a stage on raw records: everything that the embedded and the Kafka runtime have in common."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from kinestream.errors import InputError, about, explain
from kinestream.runtime.metrics import ServiceMetrics
from kinestream.runtime.records import Headers, Outgoing, Record
from kinestream.runtime.streams import Partition, Stream
from kinestream.stage import Item, Notice, Refusal, Stage
from kinestream_schemas.associations import Event
from kinestream_schemas.dead_letters import PAYLOAD_BYTES, DeadLetter
from kinestream_schemas.limits import MAX_RECORD_BYTES, MAX_TIME_S
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.origins import ORIGIN_HEADER, Origin
from kinestream_schemas.topics import DEAD_LETTERS, MOVEMENTS

BATCH_RECORDS = 200  # a larger batch's objects fall out of the processor's cache, and wake the garbage collector

log = logging.getLogger(__name__)


class Processor:
    """Decodes records, drops repeats, calls the stage, and encodes its outputs and dead letters.

    `stage` may be replaced between calls.
    """

    def __init__(
        self,
        stage: Stage[Any, Any],
        prefix: str,
        metrics: ServiceMetrics,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.stage = stage
        self._prefix, self._metrics, self._clock = prefix, metrics, clock

    def process(self, partition: Partition, records: Sequence[Record]) -> list[Outgoing]:
        batches = (records[first : first + BATCH_RECORDS] for first in range(0, len(records), BATCH_RECORDS))
        return [output for batch in batches for output in self._process(partition, batch)]

    def tend(self, partition: Partition, caught_up_at: float) -> list[Outgoing]:
        """Settles silent streams and forgets idle ones. Nothing was left to read at `caught_up_at`."""
        outgoing = list(self._settle(partition, caught_up_at))
        partition.expire(caught_up_at)
        return self._counted(outgoing)

    def tickets(self, partition: Partition) -> list[int]:
        """The offsets of the records that its streams' snapshots need again, in order."""
        return sorted(offset for stream in partition.streams.values() for offset in self.stage.tickets(stream.state))

    def restore(self, partition: Partition, records: Sequence[Record]) -> None:
        """Completes those snapshots from such of the records as the broker still has."""
        found = {(record.key, record.offset): record for record in records}
        for stream_id, stream in partition.streams.items():
            if places := [(stream_id.encode(), offset) for offset in self.stage.tickets(stream.state)]:
                try:
                    self.stage.restore(stream_id, stream.state, [self._value(found[place]) for place in places])
                except (KeyError, ValueError):  # they expired, or the topic was made again and these are others
                    log.warning("%s, stream %r: its last frames are gone", self.stage.name, stream_id)
                    self.stage.restore(stream_id, stream.state, None)

    def _process(self, partition: Partition, records: Sequence[Record]) -> list[Outgoing]:
        began = self._clock()
        outgoing: list[Outgoing] = []
        admitted: list[tuple[Record, int]] = []
        batch: list[Item[Any, Any]] = []
        repeats = 0
        for record in records:
            partition.next_offset = record.offset + 1
            stream_id = None
            try:
                stream_id = _stream_id(record.key)
                value, origin = self._value(record), _origin(record.headers)
            except ValueError as error:
                outgoing.append(self._dead_letter(record, stream_id, Refusal(explain(error))))
                continue
            received_ms = min(max(origin.received_ms if origin else record.timestamp, 0), int(1000 * MAX_TIME_S))
            if (stream := partition.streams.get(stream_id)) is None:
                stream = partition.streams[stream_id] = Stream(self.stage.state_type())
            if stream.admit(record.offset, received_ms, origin):
                admitted.append((record, received_ms))
                batch.append(Item(stream_id, value, stream.state, received_ms / 1000, record.offset))
            else:
                repeats += 1

        for (record, received_ms), item, outputs in zip(admitted, batch, self.stage.process(batch), strict=True):
            for index, output in enumerate(outputs):
                if isinstance(output, BaseModel):
                    place = partition.number, record.offset, index, received_ms
                    outgoing.append(self._encode(item.stream, output, place))
                else:
                    outgoing.append(self._dead_letter(record, item.stream, output))
            partition.streams[item.stream].outputs = len(outputs)
            partition.changed.add(item.stream)
            partition.heard(item.stream, began)

        ended = self._clock()
        self._metrics.records_in.inc(len(records))
        self._metrics.repeats.inc(repeats)
        self._metrics.batch_time.observe(ended - began)
        if admitted:
            self._metrics.delay.observe(max(ended - admitted[0][1] / 1000, 0))
        return self._counted(outgoing)

    def _settle(self, partition: Partition, now: float) -> Iterator[Outgoing]:
        for stream_id in partition.fall_silent(now):
            stream = partition.streams[stream_id]
            if stream.origins:  # its sensor is another service's to watch, and that one may only be slow
                continue
            for output in self.stage.settle(stream_id, stream.state):
                yield self._encode(stream_id, output, (partition.number, stream.offset, stream.outputs, stream.last_ms))
                stream.outputs += 1
                partition.changed.add(stream_id)

    def _value(self, record: Record) -> BaseModel:
        if not record.value:
            raise InputError("the record has no value")
        if len(record.value) > MAX_RECORD_BYTES:
            raise InputError(f"the record has {len(record.value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
        return self.stage.reads.read(record.value, record.headers)

    def _encode(self, stream_id: str, output: BaseModel, place: tuple[int, int, int, int]) -> Outgoing:
        headers: list[tuple[str, bytes]] = []
        if self.stage.writes is not MOVEMENTS:  # no service reads those, and they are by far the most
            headers.append((ORIGIN_HEADER, Origin(self.stage.name, *place).encode()))
        if isinstance(output, Event):
            headers += output.cloud_event_headers()
        return Outgoing(self.stage.writes, (stream_id + self.stage.ending).encode(), _to_json(output), headers)

    def _dead_letter(self, record: Record, stream_id: str | None, fault: Refusal | Notice) -> Outgoing:
        (self._metrics.errors if isinstance(fault, Refusal) else self._metrics.notices).inc()
        log.warning("%s, stream %r: %s", self.stage.name, stream_id, fault.reason)
        letter = DeadLetter(
            service=self.stage.name,
            topic=self.stage.reads.under(self._prefix),
            partition=record.partition,
            offset=record.offset,
            stream=stream_id,
            reason=fault.reason,
            payload=(record.value or b"")[:PAYLOAD_BYTES].decode(errors="replace"),
        )
        return Outgoing(DEAD_LETTERS, record.key if stream_id else None, _to_json(letter))

    def _counted(self, outgoing: list[Outgoing]) -> list[Outgoing]:
        self._metrics.records_out.inc(sum(record.topic is not DEAD_LETTERS for record in outgoing))
        return outgoing


@lru_cache(maxsize=100_000)
def _stream_id(key: bytes | None) -> str:
    if not key:
        raise InputError("the record has no key; the key is the stream id")
    with about("the key is no stream id"):
        return check_stream_id(key.decode())


def _origin(headers: Headers) -> Origin | None:
    for name, value in headers:
        if name == ORIGIN_HEADER:
            with about(f"the header {ORIGIN_HEADER}"):
                return Origin.decode(value or b"")
    return None


def _to_json(model: BaseModel) -> bytes:
    return model.__pydantic_serializer__.to_json(model, exclude_none=True)
