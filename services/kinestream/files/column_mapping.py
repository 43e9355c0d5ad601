"""Works out from a trajectory table's header which column has which role, such as x or t.

A role goes to the column that --fields chooses, or else to the column with the role's own name, or else to a column
with a name that other programs use for it. The last is called a guess.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from kinestream.errors import InputError
from kinestream.files.column_names import SYNONYMS, USUAL_NAMES, geographic_axis, split_unit, stem, suggests_time
from kinestream.files.columns import NumberColumn
from kinestream.files.dates import is_date
from kinestream.files.tables import MISSING, Table

ROLES = ("t", "time_unit", "frame", "x", "y", "z", "likelihood", "stroke", "stream", "recording", "label")
MIN_RISING_ROWS = 20  # A column that rises through fewer rows than this may do so by chance.
MAX_LISTED_COLUMNS = 40  # A message lists no more columns than this.


class ColumnMapping:
    """Finds each role's column in a table.

    `fields` gives a role's column by name or by number, and an empty name leaves the role out. `has_rate` says that
    the user gave --fps, so that the table needs no column of times.
    """

    def __init__(self, fields: Mapping[str, str] | None, has_rate: bool = False) -> None:
        self.fields = {role.strip().lower(): name.strip().lower() for role, name in (fields or {}).items()}
        if unknown := self.fields.keys() - set(ROLES):
            raise InputError(f"--fields can name {', '.join(ROLES)}, but not {min(unknown)!r}")
        x, y = (self.fields.get(axis, axis) for axis in "xy")
        self.wanted = f"the columns {x} and {y}; --fields x=...,y=... picks others"
        self.guessed: set[str] = set()
        self._has_rate = has_rate
        self._is_first_chunk = True

    def is_header(self, cells: list[str]) -> bool:
        # A row of numbers is a header only if it counts the columns from 0, as pandas does when they have no names.
        if all(map(_is_value, cells)) and [cell for cell in cells if cell] != list(map(str, range(_filled(cells)))):
            return False
        for axis in "xy":
            chosen = self.fields.get(axis)
            if chosen is None:
                found = bool(_with_own_name(axis, cells) or _geographic(axis, cells))
            else:
                found = bool(_named(chosen, cells)) or any(not _is_value(cells[c]) for c in _numbered(chosen, cells))
            if not found:
                return False
        return True

    def columns(self, table: Table) -> dict[str, int]:
        """The index of the column for each role that the table has. Call it on each chunk in turn."""
        if table.header is None and not any(self.fields.values()):
            return _bare_columns(table)
        cells = table.header or [""] * len(table.columns)
        at: dict[str, int] = {}
        for role, chosen in self.fields.items():
            if chosen and not _assign(at, role, _named(chosen, cells) or _numbered(chosen, cells), cells):
                raise InputError(
                    f"it has no column {chosen!r}"
                    + (f"; it has {listed(cells, range(len(cells)))}" if any(cells) else "")
                )
        for role in ROLES:
            if self._is_open(role, at) and role != "likelihood":
                _assign(at, role, _with_own_name(role, cells), cells)
                if role == "t" and role in at and _is_empty(table.columns[at[role]]):
                    del at[role]
        for axis in "xy":
            if self._is_open(axis, at):
                _assign(at, axis, _geographic(axis, cells), cells)
        if not {"x", "y"} <= at.keys():
            raise InputError(f"it does not have {self.wanted}")
        if table.header:
            self._guess(at, cells, table)
        self._is_first_chunk = False
        return at

    def _is_open(self, role: str, at: dict[str, int]) -> bool:
        return role not in at and role not in self.fields and not (role == "frame" and "t" in at)

    def _guess(self, at: dict[str, int], cells: list[str], table: Table) -> None:
        names = [split_unit(cell)[0] for cell in cells]
        if self._is_open("stream", at) and "frame_idx" in names:  # SLEAP writes a row for each animal in each frame.
            _assign(at, "stream", _named("track", cells), cells)
        if self._is_open("likelihood", at) and names[at["x"]].endswith("x"):  # DeepLabCut has one for each body part.
            own = names[at["x"]].removesuffix("x") + "likelihood"
            _assign(at, "likelihood", [column for column, name in enumerate(names) if name == own], cells)
        known = set(at)
        if self._is_open("t", at) and not self._has_rate:
            _assign(at, "t", _likely_times(table, cells, unused_columns(cells, at)), cells)
        stems = [stem(cell) for cell in cells]
        for role, usual in USUAL_NAMES.items():
            # A table with a `recording` column is already split as its author meant.
            if self._is_open(role, at) and not (role == "stream" and "recording" in known):
                columns = [stems.index(name) for name in usual if name in stems]
                if role == "frame":  # In ROS, `frame_id` names a coordinate system.
                    columns = [column for column in columns if _is_value(table.columns[column][0])]
                _assign(at, role, [column for column in columns if column not in at.values()][:1], cells)
        self.guessed |= at.keys() - known
        if self._is_first_chunk and self._is_open("t", at) and "frame" not in at and not self._has_rate:
            for column in unused_columns(cells, at):
                if _could_be_times(table, column):
                    raise InputError(
                        f"the column {cells[column]!r} could be its times; if so, give --fields t={column + 1}, "
                        "and if not, say how many rows there are a second with --fps"
                    )


def unused_columns(cells: list[str], at: dict[str, int]) -> list[int]:
    return [column for column in range(len(cells)) if column not in at.values()]


def _assign(at: dict[str, int], role: str, candidates: list[int], cells: list[str]) -> bool:
    """Gives the role to the only candidate that has no role yet, and returns whether there was one."""
    free = [column for column in candidates if column not in at.values()]
    if len(free) > 1:
        raise InputError(
            f"{'two' if len(free) == 2 else len(free)} columns could be {role}: {listed(cells, free)}; "
            f"choose one by its name or number with --fields {role}=..."
        )
    if free:
        at[role] = free[0]
    return bool(free)


def _named(name: str, cells: list[str]) -> list[int]:
    """The columns with exactly this name, or else with this name and a unit, or else whose dotted name ends in it."""
    return (
        [column for column, cell in enumerate(cells) if cell.strip().lower() == name]
        or [column for column, cell in enumerate(cells) if split_unit(cell)[0] == name]
        or [c for c, cell in enumerate(cells) if not name.isdecimal() and split_unit(cell)[0].endswith(f".{name}")]
    )


def _numbered(name: str, cells: list[str]) -> list[int]:
    return [column for column in range(len(cells)) if str(column + 1) == name]


def _with_own_name(role: str, cells: list[str]) -> list[int]:
    names = (split_unit(cell)[0] for cell in cells)
    return [column for column, name in enumerate(names) if SYNONYMS.get(name, name) == role]


def _geographic(axis: str, cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if geographic_axis(cell) == axis]


def _bare_columns(table: Table) -> dict[str, int]:
    """With no header, further columns are ambiguous, unless they are a movement table's one-hot labels."""
    width = len(table.columns)
    extra = np.array([NumberColumn().read(table, column) for column in range(2, width)])
    if width > 2 and not (width > 4 and np.isin(extra, (0, 1)).all() and (extra.sum(axis=0) <= 1).all()):
        raise InputError(f"it has {width} columns and no header; add one such as t,x,y, or use --fields t=1,x=2,y=3")
    return {"x": 0, "y": 1}


def _likely_times(table: Table, cells: list[str], unused: list[int]) -> list[int]:
    """The columns that are named like times or that hold dates. One that changes is preferred to a constant date."""
    filled = {c: table.columns[c] for c in unused if _is_value(table.columns[c][0]) and not _is_empty(table.columns[c])}
    likely = [c for c in filled if suggests_time(cells[c])] or [c for c in filled if is_date(filled[c][0])]
    return [column for column in likely if len(set(filled[column])) > 1] or likely


def _could_be_times(table: Table, column: int) -> bool:
    """Whether a column's numbers only rise or only fall, other than by counting the rows."""
    with suppress(InputError):
        values = NumberColumn().read(table, column)
        if len(values) >= MIN_RISING_ROWS and np.isfinite(values).all():
            steps = np.diff(values) * np.sign(values[-1] - values[0])
            return bool((steps >= 0).all() and np.median(steps) not in (0, 1))
    return False


def _is_value(cell: str) -> bool:
    with suppress(ValueError):
        float(cell.replace(",", "."))
        return True
    return cell.strip().lower() in MISSING or is_date(cell)


def _is_empty(cells: list[str]) -> bool:
    return all(cell.strip().lower() in MISSING or cell.strip().lower() == "nan" for cell in cells)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def listed(cells: list[str], columns: Sequence[int]) -> str:
    """Some columns' names and numbers, for a message."""
    shown = ", ".join(f"{cells[column].strip()[:60]!r} ({column + 1})" for column in columns[:MAX_LISTED_COLUMNS])
    return shown + (" and more" if len(columns) > MAX_LISTED_COLUMNS else "")
