"""The bodies of the gateway's requests and responses, other than the records that topics carry."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from kinestream_schemas.library import Export, Fact, StreamSettings
from kinestream_schemas.limits import MAX_EXAMPLE_POINTS
from kinestream_schemas.names import Name
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.trajectories import TimeUnit


class Problem(BaseModel):
    detail: str = Field(description="What was wrong and what to do, in plain words")


class Accepted(BaseModel):
    records: int = Field(description="How many records were written")


class TeachRequest(BaseModel):
    """A label, with a path's columns, or with a live stream and either `last` or `attempt`."""

    model_config = ConfigDict(extra="forbid")

    label: Name = Field(description="`none` teaches what must not fire")
    stream: str | None = Field(default=None, description="The live stream; for columns, the one whose settings apply")
    last: float | None = Field(default=None, description="Seconds, up to the last that the stream sent")
    attempt: str | None = Field(default=None, description="The id of one of the stream's attempts")
    kind: Literal["gesture", "action"] | None = Field(
        default=None, description="`gesture` takes from a camera the path of the object waved at it"
    )
    name: Name | None = Field(default=None, description="Where the columns came from")
    t: list[FiniteFloat] | None = None
    x: list[float | None] | None = Field(default=None, max_length=MAX_EXAMPLE_POINTS)
    y: list[float | None] | None = None
    z: list[float | None] | None = None
    stroke: list[FiniteFloat] | None = None
    time_unit: TimeUnit | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        columns, sources = self.x is not None and self.y is not None, (self.x, self.last, self.attempt)
        if sum(source is not None for source in sources) != 1 or not (columns or (self.stream and self.x is None)):
            raise ValueError('give "x" and "y", or "stream" and "last", or "stream" and "attempt"')
        return self


class ExampleSummary(BaseModel):
    id: str
    kind: Literal["gesture", "action"]
    label: str
    name: str | None = None
    dimensions: int | None = Field(default=None, description="A gesture's number of axes")
    points: int | None = Field(default=None, description="A gesture's number of points")
    seconds: float | None = None
    problem: str | None = Field(default=None, description="Why it cannot be used, if it is damaged")


class StoredFact(Fact):
    id: str


class LibraryChange(Export):
    """An export, whose entries are added."""

    remove: list[str] = Field(default=[], description="The keys of entries to remove, such as `gesture/<id>`")


class Changed(BaseModel):
    added: int
    removed: int
    library: str = Field(description="The version after the change. Services use it once they have refitted.")


class Taught(Changed):
    example: ExampleSummary


class Source(BaseModel):
    """A stream that the gateway has seen records of."""

    id: str
    kind: Literal["path", "camera"]
    state: Literal["live", "quiet"]
    quiet_s: float = Field(description="Seconds since its last record")
    rate_hz: float | None = Field(default=None, description="Points or frames a second of late, by its own clock")
    dropped_points: int = Field(
        default=0,
        description="Since this gateway first saw it: points with no position, and one for each refused record",
    )
    problem: str | None = Field(default=None, description="Why its records are refused, or why it cannot fire")
    settings: StreamSettings


class Attempt(BaseModel):
    """A burst of movement in a stream, and what became of it."""

    id: str
    stream: str
    start: float = Field(description="Seconds, on the stream's clock")
    end: float
    accepted: bool
    why: str
    event: Recognition | None = Field(default=None, description="What it fired")
    closest: str | None = Field(default=None, description="If it fired nothing, the label that it is most like")
    score: float | None = Field(default=None, description="That of the event, or of the closest label")
    taught: str | None = Field(default=None, description="The label that it has since been taught as")
    thumbnail: str = Field(description="A data: URL")
