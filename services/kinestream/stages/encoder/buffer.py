"""The recent points of the path that a stream is drawing, as the encoder keeps them in memory and in snapshots."""

import zlib
from array import array
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from kinestream.paths.proposals import TRACE

MIN_COMPRESSED_VALUES = 256  # A buffer of fewer numbers is not worth compressing.


def _as_text(buffer: Any) -> str:
    return b64encode(buffer).decode()


# The standard library's array grows in place, which NumPy's cannot. It is stored as raw bytes, which is portable
# because every platform that the dependencies run on is little-endian.
FloatBuffer = Annotated[Any, PlainValidator(lambda text: array("d", b64decode(text))), PlainSerializer(_as_text)]


@dataclass(slots=True)
class PointBuffer:
    run: int = -1  # Counts the stream's ends and clock restarts.
    axes: Literal[2, 3] = 2
    rows: FloatBuffer = field(default_factory=partial(array, "d"))  # The rows of `paths.proposals`, flattened.
    # While the stream is idle its rows are kept here instead.
    compressed: Annotated[bytes, PlainValidator(lambda text: b64decode(text)), PlainSerializer(_as_text)] = b""
    open: bool = False  # Whether the next point continues this path.
    examined: int = 0  # How many of the rows have been searched.
    last_t: float = 0.0  # The time of the newest row.
    watermark: float = 0.0  # The last `Spikes.until` that was sent.
    last_end: float | None = None  # The end of the last candidate, for as long as the classifier may be holding one.

    @property
    def columns(self) -> int:
        return TRACE + 1 + self.axes

    def compress(self) -> None:
        """Puts each byte beside the same byte of the other rows first, since those are alike and compress well."""
        if len(self.rows) >= MIN_COMPRESSED_VALUES:
            shuffled = np.frombuffer(self.rows, np.uint8).reshape(-1, 8 * self.columns).T
            self.compressed, self.rows = zlib.compress(shuffled.tobytes(), 1), array("d")

    def decompress(self) -> None:
        shuffled = np.frombuffer(zlib.decompress(self.compressed), np.uint8).reshape(8 * self.columns, -1)
        self.compressed, self.rows = b"", array("d", shuffled.T.tobytes())
