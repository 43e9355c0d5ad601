"""What subscribers act on."""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Literal, get_args
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["gesture", "action", "object"]


class Recognition(BaseModel):
    """Something taught was seen in a stream. It may be delivered twice, with the same id."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(description="A hash of the stream, its run, the kind, start and end")
    stream: str
    kind: Kind
    label: str
    score: float = Field(ge=0, le=1, description="Absolute: low when nothing fits")
    start: float = Field(description="Seconds, on the stream's clock")
    end: float
    runner_up: str | None = Field(default=None, description="The next best label")
    runner_up_score: float | None = None
    nearest_example: str | None = Field(default=None, description="The id of the label's most similar example")
    library: str = Field(description="The version of the library that decided")
    received: float | None = Field(
        default=None, description="The Kafka time, in epoch seconds, of the sensor record that decided it"
    )

    def cloud_event_headers(self) -> list[tuple[str, bytes]]:
        """Its CloudEvents 1.0 attributes, for Kafka's binary content mode."""
        attributes = {
            "content-type": "application/json",
            "ce_specversion": "1.0",
            "ce_id": self.id,
            "ce_type": f"kinestream.recognition.{self.kind}",
            "ce_source": f"/kinestream/streams/{quote(self.stream, safe='')}",
            "ce_subject": self.label,
        }
        if self.received is not None:
            attributes["ce_time"] = datetime.fromtimestamp(self.received, UTC).isoformat()
        return [(name, value.encode()) for name, value in attributes.items()]


def recognition_id(stream: str, run: int, kind: Kind, start: float, end: float) -> str:
    return sha256(f"{stream}/{run}/{kind}/{start!r}/{end!r}".encode()).hexdigest()[:32]


def check_kind(kind: Kind | None) -> Kind | None:
    """Refuses a misspelt filter, which would otherwise match nothing, in silence."""
    if kind is not None and kind not in get_args(Kind):
        raise ValueError(f"kind is one of {', '.join(get_args(Kind))}, not {kind!r}")
    return kind
