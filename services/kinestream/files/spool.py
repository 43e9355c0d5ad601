"""Rows of numbers, in memory while they are few and in a nameless temporary file after that."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import numpy as np

from kinestream.arrays import Floats, Integers

IN_MEMORY_BYTES = 8 * 2**20


class Spool:
    def __init__(self, width: int) -> None:
        self.rows = 0
        self._width, self._file = width, SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def write(self, at: int, rows: Floats | Integers) -> None:
        self.rows = max(self.rows, at + len(rows))
        if 8 * self._width * self.rows > IN_MEMORY_BYTES:
            self._file.rollover()
        self._file.seek(8 * self._width * at)
        self._file.write(rows.astype(np.float64).tobytes())

    def read(self, start: int, stop: int) -> Floats:
        self._file.seek(8 * self._width * start)
        return np.frombuffer(self._file.read(8 * self._width * (stop - start))).reshape(-1, self._width)

    def chunks(self, size: int) -> Iterator[Floats]:
        return (self.read(start, start + size) for start in range(0, self.rows, size))
