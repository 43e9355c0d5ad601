"""The unbroken path that a stream is drawing, as it is kept and stored."""

import zlib
from array import array
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from kinestream.paths.proposals import TRACE

WORTH_PACKING = 256  # numbers


def _as_text(buffer: Any) -> str:
    return b64encode(buffer).decode()


# An array of the standard library, which grows in place. Every platform that the dependencies run on is little-endian.
Rows = Annotated[Any, PlainValidator(lambda text: array("d", b64decode(text))), PlainSerializer(_as_text)]


@dataclass(slots=True)
class Trail:
    run: int = -1
    axes: Literal[2, 3] = 2
    rows: Rows = field(default_factory=partial(array, "d"))  # its track, flattened
    packed: Annotated[bytes, PlainValidator(lambda text: b64decode(text)), PlainSerializer(_as_text)] = b""
    open: bool = False  # whether the next point continues it
    examined: int = 0  # rows
    last_t: float = 0.0  # of the newest row
    told_until: float = 0.0
    last_end: float | None = None  # of the last candidate, while the classifier may still be holding one

    @property
    def columns(self) -> int:
        return TRACE + 1 + self.axes

    def pack(self) -> None:
        """While its stream is idle. Each byte of a row is set beside the same byte of the others, which it is like."""
        if len(self.rows) >= WORTH_PACKING:
            by_place = np.frombuffer(self.rows, np.uint8).reshape(-1, 8 * self.columns).T
            self.packed, self.rows = zlib.compress(by_place.tobytes(), 1), array("d")

    def unpack(self) -> None:
        by_place = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(8 * self.columns, -1)
        self.packed, self.rows = b"", array("d", by_place.T.tobytes())
