"""The library's entries, as they are stored, exported and sent on the `library` topic.

An entry's digest is a hash of its JSON, and serves as an example's id. Never rename or reorder a field, and give any
new field the default None, which is left out of the JSON.
"""

from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, model_validator

from kinestream_schemas.limits import (
    MAX_CLIP_S,
    MAX_COORDINATE,
    MAX_EXAMPLE_POINTS,
    MAX_GAP_S,
    MAX_MOVEMENT_LABELS,
    MAX_MOVEMENT_ROWS,
    STREAM_EXPIRY_S,
)
from kinestream_schemas.movements import START
from kinestream_schemas.names import Name
from kinestream_schemas.trajectories import TimeUnit

LIBRARY_FORMAT: Final = 1  # A release refuses a library whose format is newer than this.

Coordinate = Annotated[float, Field(gt=-MAX_COORDINATE, lt=MAX_COORDINATE)]


class Stored(BaseModel):
    # A field that this release does not know would be lost by an export, so it is refused.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Example(Stored):
    """One recording of a gesture: y up, times in seconds, lost points left out."""

    kind: Literal["gesture"] = "gesture"
    label: Name
    name: Name | None = Field(default=None, description="Where it came from; not part of its identity")
    t: list[FiniteFloat] | None = None
    x: list[Coordinate] = Field(min_length=2, max_length=MAX_EXAMPLE_POINTS)
    y: list[Coordinate]
    z: list[Coordinate] | None = None
    stroke: list[int] | None = None

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        if any(len(c) != len(self.x) for c in (self.t, self.y, self.z, self.stroke) if c is not None):
            raise ValueError("its columns differ in length")
        return self


class ClipExample(Stored):
    """One recording of an action: upright, downsized, and thinned to at most 17 frames a second."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["action"] = "action"
    label: Name
    name: Name | None = Field(default=None, description="Where it came from; not part of its identity")
    t: list[FiniteFloat] = Field(min_length=2, description="Seconds")
    frames: list[bytes] = Field(description="JPEG files", repr=False)

    @model_validator(mode="after")
    def _times_agree(self) -> Self:
        if len(self.t) != len(self.frames) or self.t != sorted(set(self.t)) or self.t[-1] - self.t[0] > MAX_CLIP_S:
            raise ValueError(f"it needs a time for each frame, rising over no more than {MAX_CLIP_S:.0f} s")
        return self


class Settings(Stored):
    def overridden_by(self, other: Self) -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True))


class StreamSettings(Settings):
    """How to read a stream or a file. What is not set keeps its default."""

    y_down: bool | None = Field(default=None, description="y grows downward, as on a screen")
    mirror: bool | None = Field(default=None, description="Swap left and right")
    aspect: float | None = Field(default=None, ge=1e-3, le=1e3, description="Multiplies x: width / height")
    time_unit: TimeUnit | None = None
    dead_zone: FiniteFloat | None = Field(default=None, ge=0, description="A move this small is no move")
    max_gap: float | None = Field(
        default=None, gt=0, le=MAX_GAP_S, description="Seconds without a point that break the path"
    )


class StreamRule(Stored):
    """Settings for the streams whose ids match a pattern, in which * and ? are wildcards."""

    kind: Literal["stream"] = "stream"
    pattern: Name
    settings: StreamSettings


class LabelSettings(Settings):
    """What counts as a gesture's label. What is not set keeps its default."""

    any_rotation: bool | None = Field(default=None, description="At any angle in the plane of x and y")
    any_mirror: bool | None = Field(default=None, description="Its mirror image too")
    any_start: bool | None = Field(default=None, description="From any point of a closed path")
    threshold: float | None = Field(default=None, ge=0.3, lt=1, description="The score that it must pass")
    cool_down: float | None = Field(
        default=None, ge=0, le=STREAM_EXPIRY_S, description="Seconds after an event in which it does not fire again"
    )

    @property
    def variant_counts(self) -> tuple[int, int, int]:
        """The numbers of starting points, mirror images and angles with which each example is learned."""
        return 12 if self.any_start else 1, 2 if self.any_mirror else 1, 16 if self.any_rotation else 1


class LabelRule(Stored):
    """The settings of one label."""

    kind: Literal["label"] = "label"
    label: Name
    settings: LabelSettings


class MovementTable(Stored):
    """A path with a label for each step, from which the labeler learns."""

    kind: Literal["movements"] = "movements"
    labels: list[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,16}$")]] = Field(
        min_length=1, max_length=MAX_MOVEMENT_LABELS
    )
    rows: list[tuple[Coordinate, Coordinate, str]] = Field(
        min_length=2, max_length=MAX_MOVEMENT_ROWS, description="x, y and the label of the step to there"
    )

    @model_validator(mode="after")
    def _labels_agree(self) -> Self:
        if START in self.labels or len(set(self.labels)) < len(self.labels):
            raise ValueError(f"labels must differ from each other and from {START}, which marks a start")
        if unknown := {label for _, _, label in self.rows[1:]} - set(self.labels):
            raise ValueError(f"rows use labels that are not listed: {sorted(unknown)}")
        return self


class Fact(Stored):
    """What an object looks like, what is done with it, or both."""

    kind: Literal["fact"] = "fact"
    object: Name
    color: Name | None = None
    shape: Name | None = None
    action: Name | None = Field(default=None, description="The label of a gesture or an action")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.color or self.shape or self.action):
            raise ValueError("it needs a color, a shape or an action")
        return self

    @property
    def words(self) -> tuple[str, str, str, str]:
        return self.object, self.color or "", self.shape or "", self.action or ""


Entry = Annotated[Example | ClipExample | StreamRule | LabelRule | MovementTable | Fact, Field(discriminator="kind")]


class Manifest(Stored):
    """What a reader needs to put an entry together from its parts, and to verify it."""

    digest: str = Field(description="A hash of the entry's content")
    parts: int


class Commit(Stored):
    """Makes a change take effect atomically. Its key is `commit/<change>`.

    Each entry that it puts was written before it, as JSON cut into records keyed `part/<change>/<n>/<entry key>`.
    """

    format: Literal[1]
    put: dict[str, Manifest] = Field(description="By entry key")
    remove: list[str] = Field(description="Entry keys")


class Export(Stored):
    """A whole library in one file."""

    format: Literal[1]
    entries: list[Entry]
