"""Reads trajectories from a table of any length, in flat memory.

The whole file is read and checked before any point is used, since its last line can change what its first means.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError, error_context
from kinestream.files.clocks import Clock
from kinestream.files.columns import Names, Numbers
from kinestream.files.roles import Roles
from kinestream.files.spool import Spool
from kinestream.files.stored import Rows, StoredPath
from kinestream.files.tables import Table, read_chunks
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.trajectories import TimeUnit

NAMED = ("stream", "recording", "label")
COLUMNS = ("t", "x", "y", "z", "stroke", *NAMED)  # of the first spool, with names as numbers
CHUNK_ROWS = 65_536
MAX_POINTS, MAX_PATHS = 1_000_000_000, 1_000_000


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
    with open_trajectories(Path(file), fields, fps, time_unit, by_label) as paths:
        return [path.whole() for path in paths]


@contextmanager
def open_trajectories(
    file: Path, fields: Mapping[str, str] | None, fps: float | None, unit: TimeUnit | None, by_label: bool = False
) -> Iterator[list[StoredPath]]:
    roles = Roles(fields)
    if fps is not None and not 0 < fps < np.inf:
        raise InputError("--fps must be above 0")
    with error_context(str(file)), closing(Spool(len(COLUMNS))) as raw:
        survey = Survey(read_chunks(file, roles.is_header, roles.wanted), roles, raw, fps, unit)
        paths = _gather(raw, survey, by_label, fps)
    with closing(paths[0].rows.spool):
        yield paths


class Survey:
    """Reads every chunk into a spool, and notes what the table turned out to have."""

    def __init__(
        self, chunks: Iterator[Table], roles: Roles, raw: Spool, fps: float | None, unit: TimeUnit | None
    ) -> None:
        first = next(chunks)
        self.clock = Clock(first, roles.columns(first), fps, unit)
        self.names: dict[str, Names] = defaultdict(Names)
        self.found: set[str] = set()
        self._axes: dict[str, Numbers] = defaultdict(Numbers)
        for table in chain([first], chunks):
            raw.write(raw.rows, self._read(table, roles.columns(table)))
            if raw.rows > MAX_POINTS:
                raise InputError(f"it has more than {MAX_POINTS:,} points; split it")
        for numbers in self._axes.values():
            numbers.finish()
        self.clock.finish()

    def _read(self, table: Table, at: dict[str, int]) -> Floats:
        columns: dict[str, Floats | Integers] = {a: self._axes[a].read(table, at[a]) for a in "xyz" if a in at}
        if "z" in columns and np.isnan(columns["z"]).all():
            del columns["z"]
        if (t := self.clock.read(table, at)) is not None:
            columns["t"] = t
        columns |= {role: self.names[role].read(table, at[role]) for role in ("stroke", *NAMED) if role in at}
        self.found |= columns.keys()
        absent = {role: np.full(len(table.lines), np.nan if role == "z" else 0) for role in COLUMNS}
        return np.column_stack([columns.get(role, absent[role]) for role in COLUMNS])


class Grouping:
    """Numbers the trajectories that rows belong to, in order of their first rows."""

    def __init__(self, survey: Survey, by_label: bool) -> None:
        roles = NAMED if by_label or "recording" in survey.found else ("stream",)
        self._names = {role: survey.names[role] for role in roles if role in survey.found}
        self._by_runs = "label" in self._names and "recording" not in self._names
        self._numbers: dict[tuple[int, ...], int] = {}  # of the trajectory that each key, or each stream, is in
        self._keys: list[tuple[int, ...]] = [] if self._names else [()]
        for names in self._names.values():
            names.refuse_summary()

    def numbers(self, rows: Floats) -> Integers:
        codes = [names.filled(rows[:, COLUMNS.index(role)].astype(np.int64)) for role, names in self._names.items()]
        if not codes:
            return np.zeros(len(rows), np.int64)
        changes = np.flatnonzero(np.diff(codes, prepend=-1).any(axis=0))
        numbers = [self._number(key) for key in zip(*(column[changes].tolist() for column in codes), strict=True)]
        if len(self._keys) > MAX_PATHS:
            raise InputError(f"it has more than {MAX_PATHS:,} streams or recordings; split it")
        return np.repeat(numbers, np.diff(changes, append=len(rows)))

    def names(self) -> Iterator[dict[str, str | None]]:
        texts = {role: list(names.codes) for role, names in self._names.items()}
        return ({role: texts[role][code] or None for role, code in zip(texts, key, strict=True)} for key in self._keys)

    def _number(self, key: tuple[int, ...]) -> int:
        owner = key[:-1] if self._by_runs else key
        if owner not in self._numbers or self._keys[self._numbers[owner]] != key:
            self._numbers[owner] = len(self._keys)
            self._keys.append(key)
        return self._numbers[owner]


def _gather(raw: Spool, survey: Survey, by_label: bool, fps: float | None) -> list[StoredPath]:
    """A counting sort, which brings each trajectory's rows together."""
    grouping, counts = Grouping(survey, by_label), np.zeros(0, np.int64)
    kept = tuple(role for role in COLUMNS if role in survey.found and role not in NAMED)
    rows = Rows(Spool(len(kept)), kept, survey.clock.unit, survey.clock.largest, fps)
    with closing(Spool(1)) as owners:
        for chunk in raw.chunks(CHUNK_ROWS):
            owners.write(owners.rows, numbers := grouping.numbers(chunk))
            more = np.bincount(numbers, minlength=len(counts))
            counts = more + np.pad(counts, (0, len(more) - len(counts)))
        firsts = np.cumsum(counts) - counts
        places = firsts.tolist()
        for chunk, owner in zip(raw.chunks(CHUNK_ROWS), owners.chunks(CHUNK_ROWS), strict=True):
            values = chunk[:, [COLUMNS.index(role) for role in kept]]
            if "stroke" in kept:
                values[:, -1] = survey.names["stroke"].filled(values[:, -1].astype(np.int64)) - 1
            for number, own in _by_owner(values, owner[:, 0].astype(np.int64)):
                rows.spool.write(places[number], own)
                places[number] += len(own)
    spans = zip(firsts.tolist(), counts.tolist(), grouping.names(), strict=True)
    return [StoredPath(rows, first, count, **names) for first, count, names in spans]


def _by_owner(values: Floats, owners: Integers) -> Iterable[tuple[int, Floats]]:
    order = np.argsort(owners, kind="stable")
    values, owners = values[order], owners[order]
    starts = np.flatnonzero(np.diff(owners, prepend=-1)).tolist()
    return ((int(owners[start]), values[start:stop]) for start, stop in pairwise([*starts, len(owners)]))
