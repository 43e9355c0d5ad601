"""Decodes a topic's records into the JSON that subscribers are sent, with the fields that their filters test."""

from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from kinestream.recordings import BY_TOPIC
from kinestream.records import Record
from kinestream.transport.deduplication import SeenIds
from kinestream_schemas.associations import Event
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.topics import Topic


class DecodedRecord(NamedTuple):
    topic: Topic[BaseModel]
    partition: int
    offset: int
    stream: str
    kind: str | None  # Only a recognition has one.
    label: str | None  # Only an event has one.
    json: str  # One object on one line, as server-sent events need.


class RecordDecoder:
    """Give it one topic's records in order. It remembers recent events' ids, to drop duplicates."""

    def __init__(self, topic: Topic[BaseModel]) -> None:
        self._topic, self._seen = topic, SeenIds()

    def read(self, record: Record) -> DecodedRecord | None:
        """Returns None for a duplicate event, and for a record that does not fit its topic's schema."""
        try:
            value = self._topic.read(record.value or b"", record.headers)
        except ValueError:
            return None
        if isinstance(value, Event):
            if value in self._seen:
                return None
            self._seen.add(value)
        stream = value.stream if isinstance(value, Event) else stream_of(record)
        if modality := BY_TOPIC.get(self._topic):
            fields = {"stream": stream} | value.model_dump(mode="json", exclude_defaults=True)
            if "t" not in fields and modality.count_samples(value):
                fields |= {"t": modality.time_field(record.timestamp / 1000), "time_unit": "s"}
            text = to_json(fields, inf_nan_mode="null").decode()
        else:
            text = value.model_dump_json(exclude_none=True)
        kind = value.kind if isinstance(value, Recognition) else None
        label = value.label if isinstance(value, Event) else None
        return DecodedRecord(self._topic, record.partition, record.offset, stream, kind, label, text)


def stream_of(record: Record) -> str:
    return (record.key or b"").decode(errors="replace")
