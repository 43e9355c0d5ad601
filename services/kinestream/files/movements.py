"""Reads and writes movement tables: rows of X, Y and one-hot labels."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from kinestream.errors import InputError, error_context
from kinestream.files.columns import numbers_in
from kinestream.files.headers import NUMBER
from kinestream.files.tables import MISSING, Table, read_table
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.library import MovementTable
from kinestream_schemas.movements import PLAIN_LABELS, START


def read_movement_table(file: str | PathLike[str]) -> MovementTable:
    """A header names the labels. With none, they are U L R D N. The first row only says where to start."""

    def is_header(cells: list[str]) -> bool:
        return len(cells) > 2 and {"x", "y"} <= {cell.strip().lower() for cell in cells}

    with error_context(str(file)):
        table = read_table(Path(file), is_header, wanted="X, Y and then each label")
        names = [name.strip() for name in table.header or ("X", "Y", *PLAIN_LABELS)]
        if len(table.columns) != len(names):
            raise InputError(f"it has {len(table.columns)} columns, so it needs a header, such as X Y U L R D N UR")
        axes = [[name.lower() for name in names].index(axis) for axis in "xy"]
        rest = [column for column in range(len(names)) if column not in axes and not _holds_remarks(table, column)]
        if not rest:
            raise InputError("it has no column of 0s and 1s for a label")
        labels = [names[column] for column in rest]
        x, y, *flags = (numbers_in(table, column) for column in (*axes, *rest))
        hot = np.nan_to_num(np.column_stack(flags))
        valid = np.isin(hot, (0, 1)).all(axis=1) & (hot.sum(axis=1) == 1)
        valid[0] = True
        valid &= np.isfinite(x + y)
        if not valid.all():
            raise InputError(f"line {table.lines[valid.argmin()]} needs X, Y and a 1 under exactly one label")
        named = [labels[column] for column in hot.argmax(axis=1)]
        return MovementTable(labels=labels, rows=list(zip(x.tolist(), y.tolist(), named, strict=True)))


def _holds_remarks(table: Table, column: int) -> bool:
    """Whether a column has words and no numbers. A label's column with one mistyped cell is still refused."""
    texts = {text for text in table.texts(column) if text.lower() not in MISSING}
    return bool(texts) and not any(map(NUMBER.fullmatch, texts))


def table_lines(
    labelled: Iterable[tuple[Trajectory, Sequence[str]]], columns: Sequence[str], no_move: str
) -> Iterator[str]:
    """Labelled paths as a movement table. A start has no output neuron, so it shows as no move."""
    if tuple(columns) != PLAIN_LABELS:
        yield "".join(f" {name:>5}" for name in ("X", "Y", *columns))
    flags = {label: "".join(f"    {int(label == column)}." for column in columns) for label in columns}
    flags[START] = flags[no_move]
    for path, labels in labelled:
        for x, y, label in zip(path.x.tolist(), path.y.tolist(), labels, strict=True):
            yield "".join(f" {np.format_float_positional(value + 0.0):>5}" for value in (x, y)) + flags[label]
