"""Runs a stage on raw records: everything that the embedded and the Kafka runtime have in common."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast, get_args

from pydantic import BaseModel

from kinestream.errors import InputError, error_context, explain
from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.records import Headers, ProducerRecord, RecordLike
from kinestream.registry import SERVICES
from kinestream.runtime.dead_letters import DeadLetterWriter
from kinestream.runtime.streams import MAX_SILENCE_S, Partition, Stream
from kinestream.stage import Fault, Item, Keyed, Refusal, Stage, StageError, Written
from kinestream_schemas.limits import MAX_RECORD_BYTES, MAX_TIME_S
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.origins import ORIGIN_HEADER, Origin
from kinestream_schemas.topics import DEAD_LETTERS, EVENT_TOPICS

BATCH_RECORDS = 200  # A larger batch would fall out of the CPU's cache, and wake the garbage collector.
FAULTS = frozenset(get_args(Fault))  # Looking a type up in a set is quicker than `isinstance`.
MAX_TIME_MS = int(1000 * MAX_TIME_S)  # A producer may set any timestamp, so it is clamped to what an event can carry.

new_tuple = tuple.__new__  # This makes a named tuple in half the time that its own constructor takes.

log = logging.getLogger(__name__)


class Admitted(NamedTuple):
    """A record that was decoded and is not a repeat."""

    item: Item[Any, Any]
    record: RecordLike
    stream: Stream[Any]
    received_ms: int
    previous_ms: int  # The `received_ms` of the stream's record before it.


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
        self._input = SERVICES[stage.name].input
        self._outputs = {topic.model: topic for topic in SERVICES[stage.name].outputs}
        # Only a service that reads a topic needs its records' origins, by which it drops repeats.
        self._read_by_services = {service.input for service in SERVICES.values()}
        self.dead_letters = DeadLetterWriter(stage.name, self._input.under(prefix), metrics)
        self._metrics, self._clock = metrics, clock

    def process(self, partition: Partition, records: Sequence[RecordLike]) -> list[ProducerRecord]:
        """Returns the outputs and the dead letters for consecutive records of one partition."""
        outgoing = []
        for first in range(0, len(records), BATCH_RECORDS):
            refusals, admitted = self._admit(partition, records[first : first + BATCH_RECORDS])
            outgoing += refusals + self._run(partition, admitted)
        return outgoing

    def process_in_pieces(self, partition: Partition, record: RecordLike) -> Iterator[list[ProducerRecord]]:
        """Does what `process` does for one record, but yields the outputs after each piece that the stage cuts."""
        refusals, admitted = self._admit(partition, [record])
        if refusals:
            yield refusals
        for whole in admitted:
            for value in self.stage.split(whole.item.stream, whole.item.value):
                piece = whole._replace(item=replace(whole.item, value=value))
                yield self._run(partition, [piece], first_index=whole.stream.outputs)
                whole = whole._replace(previous_ms=whole.received_ms)

    def punctuate(self, partition: Partition, watermark: float) -> list[ProducerRecord]:
        """Flushes silent streams, and forgets expired ones and those that there is no room for.

        Every record that was written before the time `watermark` must have been processed.
        """
        outgoing = [output for s in partition.mark_silent(watermark) for output in self._flush(partition, s)]
        for stream_id in partition.expired(watermark):
            if (stream := partition.streams[stream_id]).origins and self.stage.has_pending(stream.state):
                partition.touch([stream_id], watermark)
            else:
                partition.forget(stream_id)
        return self._counted([*outgoing, *self._evict(partition)])

    def skip_poison_pill(self, partition: Partition, record: RecordLike) -> list[ProducerRecord]:
        """Reports a record that has repeatedly killed the process, without reading it, and resets its stream."""
        partition.next_offset, stream_id = record.offset + 1, None
        with suppress(InputError):
            stream_id = _stream_id(record.key)
        closing: list[ProducerRecord] = []
        if stream_id is not None and stream_id in partition.streams:
            closing += self._write_late(
                partition, stream_id, self.stage.restart(stream_id, partition.streams[stream_id].state)
            )
            partition.changed.add(stream_id)
        self._metrics.crashes.inc()
        reason = "the service died or hung on this record again and again, so its stream begins anew; please report it"
        return [self.dead_letters.report(partition.number, record.offset, stream_id, reason, record.value), *closing]

    def offsets_to_replay(self, partition: Partition) -> list[int]:
        """The offsets of the records that its streams' snapshots need again, in order."""
        return sorted(
            offset for stream in partition.streams.values() for offset in self.stage.offsets_to_replay(stream.state)
        )

    def restore(self, partition: Partition, records: Sequence[RecordLike]) -> None:
        """Completes the streams' states from the records at `offsets_to_replay`. Some of those may have expired."""
        found = {(record.key, record.offset): record for record in records}
        for stream_id, stream in partition.streams.items():
            if keys := [(stream_id.encode(), offset) for offset in self.stage.offsets_to_replay(stream.state)]:
                try:
                    values = [self._value(found[key].value, found[key].headers) for key in keys]
                    self.stage.restore(stream_id, stream.state, values)
                except (KeyError, ValueError):  # They expired, or the topic was created again and holds others.
                    log.warning("%s, stream %r: its last frames are gone", self.stage.name, stream_id)
                    self.stage.restore(stream_id, stream.state, None)

    def _admit(
        self, partition: Partition, records: Sequence[RecordLike]
    ) -> tuple[list[ProducerRecord], list[Admitted]]:
        """Decodes records and drops repeats. Returns dead letters for the invalid ones, and the rest."""
        streams, refusals, admitted = partition.streams, list[ProducerRecord](), list[Admitted]()
        for record in records:
            stream_id, headers = None, record.headers
            try:
                stream_id = _stream_id(record.key)
                value, origin = self._value(record.value, headers), _origin(headers) if headers else None
            except ValueError as error:
                refusals.append(self.dead_letters.refused(partition.number, record, stream_id, explain(error)))
                continue
            offset, received_ms = record.offset, origin.received_ms if origin else record.timestamp or 0
            if not 0 <= received_ms <= MAX_TIME_MS:
                received_ms = min(max(received_ms, 0), MAX_TIME_MS)
            if (stream := streams.get(stream_id)) is None:
                stream = streams[stream_id] = Stream(self.stage.state_type())
            previous_ms = stream.last_ms
            if stream.admit(offset, received_ms, origin):
                item = Item(stream_id, value, stream.state, received_ms / 1000, offset)
                admitted.append(new_tuple(Admitted, (item, record, stream, received_ms, previous_ms)))
        partition.next_offset = records[-1].offset + 1
        self._metrics.records_in.inc(len(records))
        if repeats := len(records) - len(refusals) - len(admitted):
            self._metrics.repeats.inc(repeats)
        return refusals, admitted

    def _run(self, partition: Partition, admitted: list[Admitted], first_index: int = 0) -> list[ProducerRecord]:
        """Calls the stage and encodes what it returns. Each record's outputs are numbered from `first_index`."""
        if not admitted:
            return []
        began, batch, outgoing = self._clock(), [each.item for each in admitted], list[ProducerRecord]()
        results, encode, number = self.stage.process(batch), self._encode, partition.number
        for (item, record, stream, received_ms, previous_ms), outputs in zip(admitted, results, strict=True):
            index = first_index
            for output in outputs:
                if type(output) in FAULTS:
                    outgoing.append(self._dead_letter(number, record, item.stream, cast(Fault, output)))
                else:
                    outgoing.append(encode(item.stream, output, (number, item.offset, index, received_ms)))
                index += 1
            stream.outputs = index
            if item.span_s is not None:
                stream.note_span(item.span_s, (received_ms - previous_ms) / 1000, item.value.end)
        stream_ids = [item.stream for item in batch]
        partition.changed.update(stream_ids)
        partition.touch(stream_ids, began)

        ended, metrics = self._clock(), self._metrics
        if rejected := sum([item.rejected for item in batch]):
            metrics.rejections.inc(rejected)
        metrics.batch_time.observe(ended - began)
        metrics.delay.observe(max(ended - admitted[0].received_ms / 1000, 0))
        return self._counted(outgoing)

    def _flush(self, partition: Partition, stream_id: str) -> Iterator[ProducerRecord]:
        """Lets the stage decide what a silent stream has pending."""
        stream = partition.streams[stream_id]
        if stream.origins:  # Another service watches its sensor, and that service may only be slow.
            return
        try:
            outputs = self.stage.flush(stream_id, stream.state)
        except Exception as error:
            outputs = self.stage.restart(stream_id, stream.state)
            partition.changed.add(stream_id)
            yield self.dead_letters.report(partition.number, stream.offset, stream_id, self._crashed(error))
        yield from self._write_late(partition, stream_id, outputs)

    def _write_late(self, partition: Partition, stream_id: str, outputs: list[Written]) -> Iterator[ProducerRecord]:
        """Encodes outputs that no new record caused. They count as further outputs of the stream's last record."""
        stream = partition.streams[stream_id]
        for output in outputs:
            yield self._encode(stream_id, output, (partition.number, stream.offset, stream.outputs, stream.last_ms))
            stream.outputs += 1
            partition.changed.add(stream_id)

    def _evict(self, partition: Partition) -> Iterator[ProducerRecord]:
        """Evicts the least recently used streams. That is reported only if some may still have been sending."""
        surplus = partition.surplus(self.stage.max_streams)
        if active := [stream_id for stream_id in surplus if stream_id in partition.active]:
            last, newest = (partition.streams[s] for s in (active[-1], next(reversed(partition.active))))
            if newest.last_ms - last.last_ms < 1000 * MAX_SILENCE_S:
                capacity = partition.capacity_factor * self.stage.max_streams
                reason = (
                    f"the partition has more than {capacity:,} streams, so this one "
                    f"and {len(active) - 1:,} more were forgotten, with any movement under way; use more partitions"
                )
                yield self.dead_letters.report(partition.number, last.offset, active[-1], reason)
        for stream_id in active:
            yield from self._flush(partition, stream_id)
        for stream_id in surplus:
            partition.forget(stream_id)
        if surplus:
            self._metrics.evicted.inc(len(surplus))

    def _value(self, value: bytes | None, headers: Headers) -> BaseModel:
        if not value:
            raise InputError("the record has no value")
        if len(value) > MAX_RECORD_BYTES:
            raise InputError(f"the record has {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
        return self._input.read(value, headers)

    def _encode(self, stream_id: str, output: Any, position: tuple[int, int, int, int]) -> ProducerRecord:
        """`position` is the rest of the output's `Origin`: the input's partition and offset, an index, and a time."""
        if type(output) is Keyed:
            stream_id, output = output.stream, output.value
        topic, headers = self._outputs[type(output)], []
        is_event = topic in EVENT_TOPICS
        if is_event or topic in self._read_by_services:
            headers.append((ORIGIN_HEADER, Origin(self.stage.name, *position).encode()))
        if is_event:
            headers += output.cloud_event_headers()
            self._metrics.events.labels(getattr(output, "kind", "association")).inc()
        value = output.__pydantic_serializer__.to_json(output, exclude_none=True)
        return new_tuple(ProducerRecord, (topic, stream_id.encode(), value, headers))

    def _dead_letter(self, partition: int, record: RecordLike, stream_id: str, fault: Fault) -> ProducerRecord:
        if isinstance(fault, StageError):
            return self.dead_letters.report(
                partition, record.offset, stream_id, self._crashed(fault.error), record.value
            )
        write = self.dead_letters.refused if isinstance(fault, Refusal) else self.dead_letters.diagnosed
        return write(partition, record, stream_id, fault.reason)

    def _crashed(self, error: Exception) -> str:
        self._metrics.crashes.inc()
        log.error("%s failed on a record", self.stage.name, exc_info=error)
        return f"the service failed on it, so its stream begins anew; please report this: {error!r}"

    def _counted(self, outgoing: list[ProducerRecord]) -> list[ProducerRecord]:
        if outgoing:
            self._metrics.records_out.inc(len([None for record in outgoing if record.topic is not DEAD_LETTERS]))
        return outgoing


@lru_cache(maxsize=100_000)
def _stream_id(key: bytes | None) -> str:
    if not key:
        raise InputError("the record has no key; the key is the stream id")
    with error_context("the key is no stream id"):
        return check_stream_id(key.decode())


def _origin(headers: Headers) -> Origin | None:
    for name, value in headers:
        if name == ORIGIN_HEADER:
            try:
                return Origin.decode(value or b"")
            except ValueError as error:
                raise InputError(f"the header {ORIGIN_HEADER}: {error}") from error
    return None
