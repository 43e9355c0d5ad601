"""Dead letters: each is also logged and counted."""

import logging
from typing import Any

from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.records import ProducerRecord, RecordLike
from kinestream_schemas.dead_letters import PAYLOAD_BYTES, DeadLetter
from kinestream_schemas.topics import DEAD_LETTERS

MAX_REASON_LENGTH = 1000

log = logging.getLogger(__name__)


class DeadLetterWriter:
    """One service's, about the one topic that it reads."""

    def __init__(self, service: str, topic: str, metrics: ServiceMetrics) -> None:
        self._service, self._topic, self._metrics = service, topic, metrics

    def refused(self, partition: int, record: RecordLike, stream: str | None, reason: str) -> ProducerRecord:
        self._metrics.errors.inc()
        return self.about(partition, record.offset, stream, reason, record.value)

    def noticed(self, partition: int, record: RecordLike, stream: str, reason: str) -> ProducerRecord:
        self._metrics.notices.inc()
        return self.about(partition, record.offset, stream, reason, record.value)

    def expired(self, partition: int, offsets: range) -> ProducerRecord:
        self._metrics.expired.inc(len(offsets))
        reason = (
            f"the records at offsets {offsets[0]} to {offsets[-1]} of partition {partition} expired before they were "
            "read; keep the service running, or raise the topic's retention"
        )
        return self.about(partition, offsets[0], None, reason, last_offset=offsets[-1])

    def about(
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
