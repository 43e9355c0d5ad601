"""Reads ground truth annotations: a table with the true label, start and end of each event in uncut recordings."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

from kinestream.errors import InputError, error_context
from kinestream.files.columns import numbers_in
from kinestream.files.tables import read_headed_table


class Annotation(NamedTuple):
    stream: str | None  # None if the table has no stream column.
    label: str
    start: float  # In seconds, as is the end.
    end: float


def read_annotations(file: str | PathLike[str]) -> list[Annotation]:
    def names_of(cells: list[str]) -> list[str]:
        return [cell.strip().lower().removesuffix("(s)").strip() for cell in cells]

    def is_header(cells: list[str]) -> bool:
        return {"label", "start", "end"} <= set(names_of(cells))

    with error_context(str(file)):
        header, table = read_headed_table(Path(file), is_header, wanted="label, start and end, in seconds")
        names = names_of(header)
        if repeated := [name for name in ("stream", "label", "start", "end") if names.count(name) > 1]:
            raise InputError(f"two columns could be {repeated[0]}; remove one")
        column = {name: number for number, name in enumerate(names)}
        texts = {name: table.texts(column[name]) for name in column.keys() & {"stream", "label"}}
        starts, ends = (numbers_in(table, column[name]).tolist() for name in ("start", "end"))
        annotations = []
        for row, line in enumerate(table.lines):
            text = {name: cells[row] for name, cells in texts.items()}
            if not (all(text.values()) and starts[row] <= ends[row]):
                raise InputError(
                    f"line {line} needs a {' and a '.join(sorted(text))}, and a start no later than its end"
                )
            annotations.append(Annotation(text.get("stream"), text["label"], starts[row], ends[row]))
        return annotations
