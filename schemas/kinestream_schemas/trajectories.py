"""The `trajectories` topic, on which sensors publish the positions of a moving point."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from kinestream_schemas.limits import MAX_MESSAGE_POINTS

TimeUnit = Literal["s", "ms", "us", "ns"]
TICKS_PER_SECOND: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def _required_column(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _optional_column(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


_BOUNDED = Field(max_length=MAX_MESSAGE_POINTS, fail_fast=True)
_Coordinates = float | list[float | None] | None
Axis = Annotated[list[float | None], _BOUNDED, BeforeValidator(_required_column, json_schema_input_type=_Coordinates)]
Depth = Annotated[list[float | None], _BOUNDED, BeforeValidator(_optional_column, json_schema_input_type=_Coordinates)]
Times = Annotated[
    list[FiniteFloat],
    _BOUNDED,
    BeforeValidator(_optional_column, json_schema_input_type=float | list[float] | None),
]
Strokes = Annotated[
    list[int], _BOUNDED, BeforeValidator(_optional_column, json_schema_input_type=int | list[int] | None)
]


class Points(BaseModel):
    """One point of a stream, or several as columns. y points up. A null or NaN coordinate means lost."""

    model_config = ConfigDict(strict=True, frozen=True)

    t: Times = Field(
        default_factory=list,
        validation_alias=AliasChoices("t", "time", "timestamp"),
        description="Seconds, from any origin; also read from `time` or `timestamp`. "
        "A lone point with none takes the record's time.",
    )
    x: Axis = Field(default_factory=list)
    y: Axis = Field(default_factory=list)
    z: Depth = Field(default_factory=list)
    stroke: Strokes = Field(
        default_factory=list, description="A new number means that the pen was lifted. One for all, or each."
    )
    end: bool = Field(default=False, description="This run is over. May be sent with no point.")
    silent: bool = Field(
        default=False, description="The sensor has stopped for now, but its run goes on. May be sent with no point."
    )
    time_unit: TimeUnit | None = Field(default=None, description="Overrides the stream's setting.")

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        count = len(self.x)
        if 0 < count == len(self.y) == len(self.t) and not (self.z or self.stroke):  # A fast path for most messages.
            return self
        if not count and not (self.end or self.silent) and "x" not in self.model_fields_set:
            raise ValueError('there is no "x"; send {"t": 0.5, "x": 4, "y": 5}, or columns of them')
        for name, length, allowed in (
            ("y", len(self.y), ()),
            ("t", len(self.t), (0, 1) if count <= 1 else ()),
            ("z", len(self.z), (0,)),
            ("stroke", len(self.stroke), (0, 1)),
        ):
            if length != count and length not in allowed:
                raise ValueError(f'"x" has {count} values but "{name}" has {length}')
        return self
