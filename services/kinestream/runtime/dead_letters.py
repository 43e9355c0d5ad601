"""Makes the records of the dead letter topic, which report input that a service could not use."""

import logging
from typing import Any

from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.records import ProducerRecord, RecordLike
from kinestream_schemas.dead_letters import PAYLOAD_BYTES, DeadLetter
from kinestream_schemas.topics import DEAD_LETTERS

MAX_REASON_LENGTH = 1000  # In characters. A reason may quote its input, which can be very long.

log = logging.getLogger(__name__)


class DeadLetterWriter:
    """Makes one service's dead letters, and logs and counts each of them. The caller sends them."""

    def __init__(self, service: str, topic: str, metrics: ServiceMetrics) -> None:
        self._service, self._topic, self._metrics = service, topic, metrics

    def refused(self, partition: int, record: RecordLike, stream: str | None, reason: str) -> ProducerRecord:
        """Reports an invalid record."""
        self._metrics.errors.inc()
        return self.report(partition, record.offset, stream, reason, record.value)

    def diagnosed(self, partition: int, record: RecordLike, stream: str, reason: str) -> ProducerRecord:
        """Reports a valid record whose stream cannot fire."""
        self._metrics.notices.inc()
        return self.report(partition, record.offset, stream, reason, record.value)

    def expired(self, partition: int, offsets: range) -> ProducerRecord:
        """Reports records that the topic's retention deleted before they were read."""
        self._metrics.expired.inc(len(offsets))
        reason = (
            f"the records at offsets {offsets[0]} to {offsets[-1]} of partition {partition} expired before they were "
            "read; keep the service running, or raise the topic's retention"
        )
        return self.report(partition, offsets[0], None, reason, last_offset=offsets[-1])

    def report(
        self, partition: int, offset: int, stream: str | None, reason: str, value: bytes | None = None, **more: Any
    ) -> ProducerRecord:
        self._metrics.dead_letters.inc()
        reason = reason[:MAX_REASON_LENGTH].encode(errors="replace").decode()
        log.warning("%s%s: %s", self._service, f", stream {stream!r}" if stream else "", reason)
        letter = DeadLetter(
            service=self._service,
            topic=self._topic,
            partition=partition,
            offset=offset,
            stream=stream,
            reason=reason,
            payload=(value or b"")[:PAYLOAD_BYTES].decode(errors="replace"),
            **more,
        )
        key = stream.encode() if stream else None
        return ProducerRecord(DEAD_LETTERS, key, letter.model_dump_json(exclude_none=True).encode())
