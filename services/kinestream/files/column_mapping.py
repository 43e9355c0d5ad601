"""Works out from a trajectory table's header which column has which role, such as x or t."""

import re
from collections.abc import Mapping

import numpy as np

from kinestream.errors import InputError
from kinestream.files.columns import NumberColumn
from kinestream.files.tables import Table

ROLES = ("t", "time_unit", "frame", "x", "y", "z", "stroke", "stream", "recording", "label")
SYNONYMS = {"time": "t", "timestamp": "t", "frame_idx": "frame"}
MAX_HEADER_CELL_LENGTH = 200  # No unit is looked for in a cell this long, on which the pattern could be slow.
_WITH_UNIT = re.compile(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_ /](s|ms|us|ns|sec|seconds|px|mm|cm|m))")


class ColumnMapping:
    """Finds each role's column in a table. `fields` names the column of any role that the header calls otherwise."""

    def __init__(self, fields: Mapping[str, str] | None) -> None:
        self._fields = {role.strip().lower(): name.strip().lower() for role, name in (fields or {}).items()}
        if unknown := self._fields.keys() - set(ROLES):
            raise InputError(f"--fields can name {', '.join(ROLES)}, but not {min(unknown)!r}")
        x, y = (self._fields.get(axis, axis) for axis in "xy")
        self.wanted = f"the columns {x} and {y}; --fields x=...,y=... picks others"

    def is_header(self, cells: list[str]) -> bool:
        return {"x", "y"} <= set(map(self._role, cells))

    def columns(self, table: Table) -> dict[str, int]:
        """The index of the column for each role that the table has."""
        width = len(table.columns)
        if table.header is None and not self._fields:
            # With no header, further columns are ambiguous, unless they are a movement table's one-hot labels.
            extra = np.array([NumberColumn().read(table, column) for column in range(2, width)])
            if width > 2 and not (width > 4 and np.isin(extra, (0, 1)).all() and (extra.sum(axis=0) <= 1).all()):
                raise InputError(
                    f"it has {width} columns and no header; add one such as t,x,y, or use --fields t=1,x=2,y=3"
                )
            return {"x": 0, "y": 1}
        column_of: dict[str, int] = {}
        cells = table.header or [str(number) for number in range(1, width + 1)]
        exact_names = {cell.strip().lower() for cell in cells}
        for column, cell in enumerate(cells):
            chosen = self._fields.get((role := self._role(cell)) or "")
            if chosen in exact_names and chosen != cell.strip().lower():
                continue  # `x=x` chooses the column `x`, and not `x_mm` beside it.
            if role in column_of:
                raise InputError(f"two columns could be {role}; choose one with --fields {role}=...")
            if role:
                column_of[role] = column
        if missing := self._fields.keys() - column_of.keys():
            raise InputError(f"it has no column {self._fields[min(missing)]!r}")
        if not {"x", "y"} <= column_of.keys():
            raise InputError(f"it does not have {self.wanted}")
        names = [split_unit(cell)[0] for cell in cells]
        if {"track", "frame_idx"} <= set(names) and names.index("track") not in column_of.values():
            column_of.setdefault("stream", names.index("track"))  # SLEAP writes a row for each animal in each frame.
        return column_of

    def _role(self, cell: str) -> str | None:
        name, _ = split_unit(cell)
        for role, chosen in self._fields.items():
            if chosen in (name, cell.strip().lower()):
                return role
        role = SYNONYMS.get(name, name)
        return role if role in ROLES and role not in self._fields else None


def split_unit(cell: str) -> tuple[str, str | None]:
    """A header cell's name and unit.

    >>> split_unit("Time (ms)"), split_unit("x")
    (('time', 'ms'), ('x', None))
    """
    name = cell.strip().lower()
    match = _WITH_UNIT.fullmatch(name) if len(name) < MAX_HEADER_CELL_LENGTH else None
    return (match[1], (match[2] or match[3] or "").strip()) if match else (name, None)
