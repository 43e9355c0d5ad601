"""The `associations` topic, on which the associator publishes the facts that a recognition recalls."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from kinestream_schemas.events import cloud_event_headers
from kinestream_schemas.limits import MAX_RECALLED
from kinestream_schemas.recognitions import Recognition


class Recalled(BaseModel):
    """An object, with a look and an action that it is known by. A field is absent if no fact gives it."""

    model_config = ConfigDict(frozen=True)

    object: str
    color: str | None = None
    shape: str | None = None
    action: str | None = None
    score: float = Field(ge=0, le=1, description="The share of the cue that it matches")


class Association(BaseModel):
    """What one recognition recalled, if it recalled anything. It may be delivered twice, with the same id."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(description="A hash of the recognition's id")
    stream: str
    cause: str = Field(description="The id of the recognition")
    label: str = Field(description="That recognition's label")
    direction: Literal["forward", "backward"] = Field(
        description="`forward` if the cue was an object's look, and `backward` if it was a movement"
    )
    recalled: list[Recalled] = Field(min_length=1, max_length=MAX_RECALLED, description="Best first")
    library: str = Field(description="The version of the library that recalled")
    received: float | None = Field(default=None, description="The `received` time of the recognition")

    def cloud_event_headers(self) -> list[tuple[str, bytes]]:
        subject = self.recalled[0].object
        return cloud_event_headers(self.id, f"association.{self.direction}", self.stream, subject, self.received)


Event = Recognition | Association


def association_id(cause: str) -> str:
    return sha256(f"association/{cause}".encode()).hexdigest()[:32]
