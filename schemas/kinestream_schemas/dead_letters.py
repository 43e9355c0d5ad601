"""The `dead-letters` topic, on which a service reports a record that it could not use."""

from pydantic import BaseModel, ConfigDict, Field

PAYLOAD_BYTES = 256  # Enough of a record's value to recognize it by.


class DeadLetter(BaseModel):
    """A record that was refused or lost, or the record at which a stream was found unable to fire."""

    model_config = ConfigDict(frozen=True)

    service: str
    topic: str
    partition: int
    offset: int
    last_offset: int | None = Field(default=None, description="For records that expired: the last of their range")
    stream: str | None = Field(default=None, description="Absent when the key is no stream id")
    reason: str = Field(description="What was wrong and what to do, in plain words")
    payload: str = Field(description=f"The first {PAYLOAD_BYTES} bytes of the record's value")
