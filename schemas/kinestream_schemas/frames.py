"""The `frames` topic, on which cameras publish their pictures."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from kinestream_schemas.trajectories import TimeUnit

HEADERS = ("t", "time_unit", "end")  # The fields of a `Frame` that are sent as record headers.


class Frame(BaseModel):
    """One picture of a stream. The record's value is the image itself, and the other fields are its headers."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    image: bytes = Field(description="A JPEG or PNG file", repr=False)
    t: FiniteFloat | None = Field(default=None, description="Seconds, from any origin. If absent, the record's time.")
    time_unit: TimeUnit | None = Field(default=None, description="s, ms, us or ns. Overrides the stream's setting.")
    end: bool = Field(default=False, description="true on the last frame of a run")

    @classmethod
    def from_record(cls, value: bytes, headers: Sequence[tuple[str, bytes]]) -> Self:
        """
        >>> Frame.from_record(b"...", [("t", b"12.5")])
        Frame(t=12.5, time_unit=None, end=False)
        """
        texts = {name: (text or b"").decode(errors="replace") for name, text in headers if name in HEADERS}
        return cls.model_validate({"image": value} | texts)

    def headers(self) -> list[tuple[str, bytes]]:
        given = self.model_dump(include=set(HEADERS), exclude_defaults=True)
        return [(name, str(value).lower().encode()) for name, value in given.items()]
