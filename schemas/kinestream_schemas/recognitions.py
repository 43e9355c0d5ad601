"""The `recognitions` topic, which carries the events that subscribers act on."""

from hashlib import sha256
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from kinestream_schemas.events import cloud_event_headers
from kinestream_schemas.objects import Box

Kind = Literal["gesture", "action", "object"]


class Recognition(BaseModel):
    """Something taught, or an object, was seen in a stream. It may be delivered twice, with the same id."""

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
    shape: str | None = Field(default=None, description="An object's shape: triangle, rectangle, polygon or circle")
    color: str | None = Field(default=None, description="An object's color")
    method: str | None = Field(default=None, description="The saliency that found an object")
    box: Box | None = Field(default=None, description="Where an object is")
    hull: list[tuple[float, float]] | None = Field(
        default=None, description="The corners of an object's convex hull: x and y, measured as its box is"
    )
    library: str = Field(description="The version of the library that decided")
    received: float | None = Field(
        default=None, description="The Kafka time, in epoch seconds, of the sensor record that decided it"
    )

    def cloud_event_headers(self) -> list[tuple[str, bytes]]:
        return cloud_event_headers(self.id, f"recognition.{self.kind}", self.stream, self.label, self.received)


def recognition_id(stream: str, run: int, kind: Kind, start: float, end: float) -> str:
    return sha256(f"{stream}/{run}/{kind}/{start!r}/{end!r}".encode()).hexdigest()[:32]


def check_kind(kind: Kind | None) -> Kind | None:
    """Refuses a misspelt kind, which as a filter would silently match nothing."""
    if kind is not None and kind not in get_args(Kind):
        raise ValueError(f"kind is one of {', '.join(get_args(Kind))}, not {kind!r}")
    return kind
