"""Reads JSON keys and values, whether they are bare or behind Schema Registry's prefix.

That prefix is a zero byte and a four-byte schema id. The registry is never asked, so the format is not known.
"""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from kinestream.errors import InputError, error_context

PREFIX_BYTES = 5
AVRO_MARKERS = (b"Obj\x01", b"\xc3\x01")  # These begin Avro's container format and its single-object encoding.
ONLY_JSON = "the bridge reads only JSON"

_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_value(value: bytes) -> Any:
    """Parses a record's value.

    >>> read_value(bytes([0, 0, 0, 0, 7]) + b'{"x": 1}')
    {'x': 1}
    """
    if value.startswith(AVRO_MARKERS):
        raise InputError(f"the value is not JSON but Avro; {ONLY_JSON}")
    payload = value[PREFIX_BYTES:] if _has_prefix(value) else value
    if not payload.lstrip().startswith((b"{", b"[")):
        if _has_prefix(value):
            raise InputError(f"the value {_not_json(value)}; {ONLY_JSON}")
        if _CONTROL_CHARACTER.search(value):
            raise InputError(f"the value is not JSON but binary, perhaps Avro or Protobuf; {ONLY_JSON}")
    with error_context("the value is not JSON"):
        return from_json(payload)


def read_key(key: bytes) -> str:
    """A bare key is text. Behind the prefix it is a JSON string or whole number, or an object with one such field."""
    if not _has_prefix(key):
        return key.decode()
    advice = "name the stream's field with --fields stream=..."
    with suppress(ValueError):
        found = from_json(key[PREFIX_BYTES:])
        if isinstance(found, dict) and len(found) == 1:
            (found,) = found.values()
        if type(found) in (str, int):
            return str(found)
    if key[PREFIX_BYTES:].startswith(b"{"):
        raise InputError(f"the key is not one text or whole number; {advice}")
    raise InputError(f"the key {_not_json(key)}; {advice}")


def _has_prefix(data: bytes) -> bool:
    return len(data) >= PREFIX_BYTES and data[0] == 0


def _not_json(data: bytes) -> str:
    schema_id = int.from_bytes(data[1:PREFIX_BYTES])
    return f"has Schema Registry's prefix (schema {schema_id}) and is not JSON, so it is probably Avro or Protobuf"
