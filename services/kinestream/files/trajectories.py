"""Reads trajectories from a table."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError, about
from kinestream.files.tables import Table, read_table
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.trajectories import TICKS_PER_SECOND, TimeUnit

ROLES = ("t", "time_unit", "frame", "x", "y", "z", "stroke", "stream", "recording", "label")
SYNONYMS = {"time": "t", "timestamp": "t", "frame_idx": "frame"}
UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanoseconds"), "ns"),
}
SUMMARIES = {"total", "sum", "average", "mean"}
_WITH_UNIT = re.compile(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_ /](s|ms|us|ns|sec|seconds|px|mm|cm|m))")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")


def read_trajectories(
    file: str | PathLike[str],
    *,
    fields: Mapping[str, str] | None = None,
    fps: float | None = None,
    time_unit: TimeUnit | None = None,
    by_label: bool = False,
) -> list[Trajectory]:
    """One trajectory for each stream or recording in a file, in order of their first rows.

    `fields` names the columns where the header has other names, as in {"x": "x8", "y": "y8"}. `fps` times a
    file that has only frame numbers, or only rows. `time_unit` says what its times count. In a file with no
    `recording` column, `by_label` makes a recording of each run of rows with one label.
    """
    fields = {role.strip().lower(): name.strip().lower() for role, name in (fields or {}).items()}
    if unknown := fields.keys() - set(ROLES):
        raise InputError(f"--fields can name {', '.join(ROLES)}, but not {min(unknown)!r}")
    if fps is not None and not 0 < fps < np.inf:
        raise InputError("--fps must be above 0")

    def is_header(cells: list[str]) -> bool:
        return {"x", "y"} <= {_role(cell, fields) for cell in cells}

    wanted = f"the columns {fields.get('x', 'x')} and {fields.get('y', 'y')}; --fields x=...,y=... picks others"
    with about(str(file)):
        table = read_table(Path(file), is_header, wanted)
        at = _columns(table, fields)
        if not {"x", "y"} <= at.keys():
            raise InputError(f"it does not have {wanted}")
        columns: dict[str, Any] = {role: table.numbers(at[role]) for role in "xyz" if role in at}
        if "z" in columns and np.isnan(columns["z"]).all():
            del columns["z"]
        if "stroke" in at:
            columns["stroke"] = _strokes(table.texts(at["stroke"]))
        t, unit = _times(table, at, fps, time_unit)
        return [
            Trajectory(
                **{role: column[rows] for role, column in columns.items()},
                t=t[rows] if t is not None else np.arange(len(rows)) / fps if fps else None,
                time_unit=unit,
                **names,
            )
            for names, rows in _groups(table, at, by_label)
        ]


def _split_unit(cell: str) -> tuple[str, str | None]:
    name = cell.strip().lower()
    match = _WITH_UNIT.fullmatch(name)
    return (match[1], (match[2] or match[3] or "").strip()) if match else (name, None)


def _role(cell: str, fields: Mapping[str, str]) -> str | None:
    name, _ = _split_unit(cell)
    for role, chosen in fields.items():
        if chosen in (name, cell.strip().lower()):
            return role
    role = SYNONYMS.get(name, name)
    return role if role in ROLES and role not in fields else None


def _columns(table: Table, fields: Mapping[str, str]) -> dict[str, int]:
    """Where each role's column is."""
    width = len(table.columns)
    if table.header is None and not fields:
        # Past x and y, only a movement table's one-hot labels can be told from times and depths.
        extra = np.array([table.numbers(column) for column in range(2, width)])
        if width > 2 and not (width > 4 and np.isin(extra, (0, 1)).all() and (extra.sum(axis=0) <= 1).all()):
            raise InputError(
                f"it has {width} columns and no header; add one such as t,x,y, or use --fields t=1,x=2,y=3"
            )
        return {"x": 0, "y": 1}
    at: dict[str, int] = {}
    for column, cell in enumerate(table.header or map(str, range(1, width + 1))):
        if (role := _role(cell, fields)) in at:
            raise InputError(f"two columns could be {role}; choose one with --fields {role}=...")
        if role:
            at[role] = column
    if missing := fields.keys() - at.keys():
        raise InputError(f"it has no column {fields[min(missing)]!r}")
    return at


def _times(
    table: Table, at: dict[str, int], fps: float | None, unit: TimeUnit | None
) -> tuple[Floats | None, TimeUnit | None]:
    """The times, and "s" if they are known to be seconds."""
    column = at.get("t", at.get("frame"))
    if column is None:
        return None, "s"
    if "t" not in at:
        if fps is None:
            raise InputError("it counts frames; say how many there are a second with --fps")
        t, unit = table.numbers(column) / fps, "s"
    elif _ISO_DATE.match(table.columns[column][0]):
        t, unit = np.array([_epoch_seconds(table, row, column) for row in range(len(table.lines))]), "s"
    else:
        t = table.numbers(column)
        if unit is None and (stated := _stated_unit(table, at)):
            if stated not in UNITS:
                raise InputError(f"its times are in {stated!r}; --time-unit takes s, ms, us or ns")
            unit = UNITS[stated]
    if not np.isfinite(t).all():
        raise table.fault(int(np.isfinite(t).argmin()), column, "is no time")
    return (t / TICKS_PER_SECOND[unit], "s") if unit else (t, None)


def _stated_unit(table: Table, at: dict[str, int]) -> str | None:
    """From a `time_unit` column, as messages have, or else from the time column's header."""
    units = _names(table.texts(at["time_unit"])) if "time_unit" in at else [""]
    for row, unit in enumerate(units):
        if unit != units[0]:
            raise table.fault(row, at["time_unit"], "differs from the first row's; a file has one unit")
    return units[0].lower() or (_split_unit(table.header[at["t"]])[1] if table.header else None)


def _epoch_seconds(table: Table, row: int, column: int) -> float:
    try:
        moment = datetime.fromisoformat(table.columns[column][row].strip())
    except ValueError:
        raise table.fault(row, column, "is not an ISO date") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _names(names: list[str]) -> list[str]:
    """Where each name is written only once, as in merged cells, an empty cell repeats it."""
    if any(name and name == below for name, below in pairwise(names)):
        return names
    above = ""
    return [above := name or above for name in names]


def _strokes(cells: list[str]) -> Integers:
    """Numbers the strokes, whatever they are called."""
    names = np.array(_names(cells))
    return np.cumsum(np.r_[False, names[1:] != names[:-1]], dtype=np.int64)


def _groups(table: Table, at: dict[str, int], by_label: bool) -> list[tuple[dict[str, Any], Integers]]:
    """The names and rows of each trajectory."""
    roles = ("stream", "recording", "label") if by_label or "recording" in at else ("stream",)
    names = {role: _names(table.texts(at[role])) for role in roles if role in at}
    if not names:
        return [({}, np.arange(len(table.lines)))]
    for role, cells in names.items():
        if cells[-1].lower() in SUMMARIES and cells.count(cells[-1]) == 1:
            raise table.fault(-1, at[role], "looks like a summary row; delete it")

    groups: dict[tuple[str, ...], list[list[int]]] = {}
    runs_of_labels = "label" in names and "recording" not in names
    previous: dict[tuple[str, ...], tuple[str, ...]] = {}  # each stream's last key
    for row, key in enumerate(zip(*names.values(), strict=True)):
        runs = groups.setdefault(key, [])
        if not runs or (runs_of_labels and previous[key[:-1]] != key):
            runs.append([])
        runs[-1].append(row)
        previous[key[:-1]] = key
    in_order = sorted(rows for runs in groups.values() for rows in runs)
    return [({role: cells[rows[0]] or None for role, cells in names.items()}, np.array(rows)) for rows in in_order]
