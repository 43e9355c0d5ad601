"""Reads a stream id and points from JSON records whose layout the user describes with --fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kinestream.connectors.bridge.framing import read_key, read_value
from kinestream.errors import InputError, error_context
from kinestream.files.dotted_names import ABSENT, field_at
from kinestream.times import ISO_DATE, epoch_seconds
from kinestream_schemas.limits import MAX_RECORD_BYTES
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.trajectories import Points, TimeUnit

ROLES = ("stream", "t", "x", "y", "z", "stroke", "end")  # What a field of the source can stand for.
USUAL_NAMES = {role: (role,) for role in ROLES} | {"t": ("t", "time", "timestamp")}  # Tried when --fields names none.
OPTIONAL = ("z", "stroke", "end")  # A record may lack these even if --fields names them.


@dataclass(frozen=True)
class Fields:
    names: Mapping[str, str]  # Each role's field. A dot in a name leads into an object or an array.
    time_unit: TimeUnit | None = None
    stream: str | None = None  # One stream id for every record, if it is given.

    def __post_init__(self) -> None:
        if unknown := self.names.keys() - set(ROLES):
            raise InputError(f"--fields can name {', '.join(ROLES)}, but not {min(unknown)!r}")
        if self.stream is not None:
            with error_context("--stream"):
                check_stream_id(self.stream)

    def read(self, key: bytes | None, value: bytes, received: float) -> tuple[str, Points]:
        """Returns the stream id and the points. A single point with no time gets `received`, the record's timestamp."""
        if len(value) > MAX_RECORD_BYTES:
            raise InputError(f"the record has more than {MAX_RECORD_BYTES:,} bytes")
        document = read_value(value)
        found = {role: item for role in ROLES if (item := self._find(document, role)) is not ABSENT}
        named = found.pop("stream", None)
        for role in () if found.get("end") is True and "x" not in found else (*self.names, "x", "y"):
            if role not in (*found, *OPTIONAL, "stream"):
                raise InputError(f"it has no field {self.names.get(role, role)!r}; see --fields")
        fields = {role: item if role == "end" else _numbers(role, item) for role, item in found.items()}
        if "t" not in fields and "x" in fields and not isinstance(fields["x"], list):
            fields |= {"t": received, "time_unit": "s"}
        elif unit := "s" if _is_date(found.get("t")) else self.time_unit:
            fields["time_unit"] = unit
        return self._stream(named, key), Points.model_validate(fields)

    def _find(self, document: Any, role: str) -> Any:
        names = [self.names[role]] if role in self.names else USUAL_NAMES[role]
        return next((item for name in names if (item := field_at(document, name)) is not ABSENT), ABSENT)

    def _stream(self, named: Any, key: bytes | None) -> str:
        with error_context("the stream id"):
            if self.stream:
                return self.stream
            if key and "stream" not in self.names:
                return check_stream_id(read_key(key))
            if type(named) not in (str, int):
                field = self.names.get("stream", "stream")
                raise InputError(
                    f"the field {field!r} is no text or whole number; see --fields stream=... and --stream"
                )
            return check_stream_id(str(named))


def _numbers(role: str, item: Any) -> Any:
    """Numbers are often sent as text, and times as dates."""
    if isinstance(item, list):
        return [_numbers(role, element) for element in item]
    if not isinstance(item, str):
        return item
    try:
        return epoch_seconds(item) if role == "t" and _is_date(item) else int(item) if role == "stroke" else float(item)
    except ValueError:
        raise InputError(f"{role}: {item[:40]!r} is not a number") from None


def _is_date(item: Any) -> bool:
    first = item[0] if isinstance(item, list) and item else item
    return isinstance(first, str) and bool(ISO_DATE.match(first))
