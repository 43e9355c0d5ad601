"""What a recognition brings to mind."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from kinestream_schemas.events import cloud_event_headers
from kinestream_schemas.limits import MAX_RECALLED
from kinestream_schemas.recognitions import Recognition


class Recalled(BaseModel):
    """An object, with a look and an action that it is known by. What no fact says is left out."""

    model_config = ConfigDict(frozen=True)

    object: str
    color: str | None = None
    shape: str | None = None
    action: str | None = None
    score: float = Field(ge=0, le=1, description="The share of the cue that it matches")


class Association(BaseModel):
    """It may be delivered twice, with the same id. A recognition that recalls nothing has none."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(description="A hash of the cause")
    stream: str
    cause: str = Field(description="The id of the recognition")
    label: str = Field(description="That recognition's label")
    direction: Literal["forward", "backward"] = Field(description="From an object's look, or from a movement")
    recalled: list[Recalled] = Field(min_length=1, max_length=MAX_RECALLED, description="Best first")
    library: str = Field(description="The version of the library that recalled")
    received: float | None = Field(default=None, description="That of the cause")

    def cloud_event_headers(self) -> list[tuple[str, bytes]]:
        subject = self.recalled[0].object
        return cloud_event_headers(self.id, f"association.{self.direction}", self.stream, subject, self.received)


Event = Recognition | Association


def association_id(cause: str) -> str:
    return sha256(f"association/{cause}".encode()).hexdigest()[:32]
