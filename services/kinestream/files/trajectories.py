"""Reads trajectories from a table of any length, in constant memory.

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
from kinestream.files.column_mapping import ColumnMapping, listed, unused_columns
from kinestream.files.column_names import geographic_axis, stem
from kinestream.files.columns import NameColumn, NumberColumn
from kinestream.files.repairs import has_flat_z, project_degrees, repair_clock
from kinestream.files.spool import GroupedRows, Spool, SpooledTrajectory
from kinestream.files.tables import MISSING, Table, read_chunks
from kinestream.files.time_column import TimeColumn
from kinestream.files.time_order import always_advance
from kinestream.paths.trajectory import Trajectory
from kinestream_schemas.trajectories import TimeUnit

NAME_ROLES = ("stream", "recording", "label")  # The columns that say which trajectory a row belongs to.
COLUMNS = ("t", "x", "y", "z", "stroke", *NAME_ROLES)  # The layout of the unsorted spool. Names are codes.
CHUNK_ROWS = 65_536  # How many rows are in memory at once while they are sorted.
MAX_POINTS = 1_000_000_000  # This bounds the temporary files.
MAX_PATHS = 1_000_000  # Each trajectory's name and position stay in memory.
MIN_LIKELIHOOD = 0.6  # A point that is less likely than this is lost. It is DeepLabCut's own default cutoff.


def read_trajectories(
    file: str | PathLike[str],
    *,
    fields: Mapping[str, str] | None = None,
    fps: float | None = None,
    time_unit: TimeUnit | None = None,
    by_label: bool = False,
) -> list[Trajectory]:
    """One trajectory for each stream or recording in a file, in order of their first rows.

    `fields` names the columns where the header has other names, as in {"x": "x8", "y": "y8"}. It may give a
    column's number, or "" to leave a column out. `fps` times a file that has only frame numbers, only rows, or times
    too coarse to order its points. `time_unit` says what its times count. In a file with no `recording` column,
    `by_label` makes a recording of each run of rows with one label, and begins another where the clock starts again.
    """
    with open_trajectories(Path(file), fields, fps, time_unit, by_label) as paths:
        return [path.whole() for path in paths]


@contextmanager
def open_trajectories(
    file: Path, fields: Mapping[str, str] | None, fps: float | None, unit: TimeUnit | None, by_label: bool = False
) -> Iterator[list[SpooledTrajectory]]:
    """As `read_trajectories`, but the points stay in a temporary file, which lasts as long as the block."""
    mapping = ColumnMapping(fields, has_rate=fps is not None)
    if fps is not None and not 0 < fps < np.inf:
        raise InputError("--fps must be above 0")
    with error_context(str(file)), closing(Spool(len(COLUMNS))) as raw:
        scan = TableScan(read_chunks(file, mapping.is_header, mapping.wanted), mapping, raw, fps, unit)
        paths = _sort_by_trajectory(raw, scan, by_label, fps)
    with closing(paths[0].rows.spool):
        with error_context(str(file)):
            paths = _repaired(paths, scan, mapping, by_label)
        yield paths


class TableScan:
    """The first pass. It parses every chunk into a spool, and notes which columns and names the table has."""

    def __init__(
        self, chunks: Iterator[Table], mapping: ColumnMapping, raw: Spool, fps: float | None, unit: TimeUnit | None
    ) -> None:
        first = next(chunks)
        at = mapping.columns(first)
        self.times = TimeColumn(first, at, fps, unit)
        self.unused = listed(first.header or [], unused_columns(first.header or [], at))
        self.guessed = mapping.guessed
        self.source_columns: dict[str, str] = {}
        self._unlikely = 0
        self._empty_axes = {"x", "y"}
        self._last_time, self._clock_advances = -np.inf, self.times.role is not None
        self.names: dict[str, NameColumn] = defaultdict(NameColumn)
        self.found: set[str] = set()
        self._axes: dict[str, NumberColumn] = defaultdict(NumberColumn)
        for table in chain([first], chunks):
            raw.write(raw.rows, self._read(table, mapping.columns(table)))
            if raw.rows > MAX_POINTS:
                raise InputError(f"it has more than {MAX_POINTS:,} points; split it")
        numbers = [*self._axes.values(), self.times.numbers]
        for column in numbers:
            column.finish(numbers)
        self.times.finish()
        if len(self._empty_axes) == 1:  # If both are empty, the point was never tracked.
            (axis,) = self._empty_axes
            raise InputError(
                f"the column {self.source_columns[axis]!r} has no values; pick another with --fields {axis}=..."
            )
        # An empty track is a point that was not tracked.
        if stem(self.source_columns.get("stream", "")).startswith("track"):
            self.names["stream"].may_be_merged = False

    def forget_needless_guesses(self, by_label: bool) -> None:
        """A guessed column splits the table only if it has several names. Trials on one clock are still one stream."""
        for role in self.guessed & {"stream", "recording"}:
            names = self.names[role]
            is_one_stream = role == "recording" and self._clock_advances and not by_label
            has_one_name = len(names.codes) <= 2 and (names.may_be_merged or not names.has_empty)
            if is_one_stream or has_one_name or len(names.codes) == 1:
                self.found.discard(role)
                del self.source_columns[role]

    def notes(self) -> tuple[str, ...]:
        notes = [
            f"The column {name!r} is taken as {role}. --fields {role}= leaves it out."
            for role, name in self.source_columns.items()
            if role in self.guessed
        ]
        if self._unlikely:
            notes.append(
                f"Points with a likelihood below {MIN_LIKELIHOOD} are lost, and the file has {self._unlikely:,}. "
                "--fields likelihood= keeps them."
            )
        return (*notes, *self.times.notes)

    def _read(self, table: Table, at: dict[str, int]) -> Floats:
        columns: dict[str, Floats | Integers] = {a: self._axes[a].read(table, at[a]) for a in "xyz" if a in at}
        self._empty_axes = {axis for axis in self._empty_axes if np.isnan(columns[axis]).all()}
        if "z" in columns and np.isnan(columns["z"]).all():
            del columns["z"]
        if (t := self.times.read(table, at)) is not None:
            columns["t"] = t
            self._clock_advances &= bool((np.diff(t, prepend=self._last_time) >= 0).all())
            self._last_time = t[-1]
        if "likelihood" in at:
            is_unlikely = self._axes["likelihood"].read(table, at["likelihood"]) < MIN_LIKELIHOOD
            self._unlikely += int(is_unlikely.sum())
            columns |= {axis: np.where(is_unlikely, np.nan, columns[axis]) for axis in "xyz" if axis in columns}
        columns |= {role: self.names[role].read(table, at[role]) for role in ("stroke", *NAME_ROLES) if role in at}
        self.found |= columns.keys()
        for role, column in at.items():
            if role != "z" or role in columns:
                self.source_columns[role] = table.header[column].strip() if table.header else str(column + 1)
        absent = {role: np.full(len(table.lines), np.nan if role == "z" else 0) for role in COLUMNS}
        return np.column_stack([columns.get(role, absent[role]) for role in COLUMNS])


class Grouping:
    """Numbers the trajectories that rows belong to, in order of their first rows."""

    def __init__(self, scan: TableScan, by_label: bool) -> None:
        roles = NAME_ROLES if by_label or "recording" in scan.found else ("stream",)
        self._names = {role: scan.names[role] for role in roles if role in scan.found}
        self._by_runs = "label" in self._names and ("recording" not in self._names or "recording" in scan.guessed)
        self._numbers: dict[tuple[int, ...], int] = {}  # The current trajectory of each key, or of each stream.
        self._keys: list[tuple[int, ...]] = [] if self._names else [()]
        for names in self._names.values():
            names.refuse_summary()

    def numbers(self, rows: Floats) -> Integers:
        codes = [
            names.forward_fill(rows[:, COLUMNS.index(role)].astype(np.int64)) for role, names in self._names.items()
        ]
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


def _sort_by_trajectory(raw: Spool, scan: TableScan, by_label: bool, fps: float | None) -> list[SpooledTrajectory]:
    """A counting sort, which brings each trajectory's rows together."""
    scan.forget_needless_guesses(by_label)
    grouping, counts = Grouping(scan, by_label), np.zeros(0, np.int64)
    kept = tuple(role for role in COLUMNS if role in scan.found and role not in NAME_ROLES)
    rows = GroupedRows(Spool(len(kept)), kept, scan.times.unit, scan.times.largest, fps)
    with closing(Spool(1)) as owners:
        for chunk in raw.chunks(CHUNK_ROWS):
            owners.write(owners.rows, numbers := grouping.numbers(chunk))
            more = np.bincount(numbers, minlength=len(counts))
            counts = more + np.pad(counts, (0, len(more) - len(counts)))
        firsts = np.cumsum(counts) - counts
        next_rows = firsts.tolist()
        for chunk, owner in zip(raw.chunks(CHUNK_ROWS), owners.chunks(CHUNK_ROWS), strict=True):
            values = chunk[:, [COLUMNS.index(role) for role in kept]]
            if "stroke" in kept:
                values[:, -1] = scan.names["stroke"].forward_fill(values[:, -1].astype(np.int64)) - 1
            for number, own in _by_owner(values, owner[:, 0].astype(np.int64)):
                rows.spool.write(next_rows[number], own)
                next_rows[number] += len(own)
    spans = zip(firsts.tolist(), counts.tolist(), grouping.names(), strict=True)
    columns, notes = scan.source_columns, scan.notes()
    return [
        SpooledTrajectory(
            rows, first, count, name.get("stream"), name.get("recording"), name.get("label"), columns, notes
        )
        for first, count, name in spans
    ]


def _repaired(
    paths: list[SpooledTrajectory], scan: TableScan, mapping: ColumnMapping, by_label: bool
) -> list[SpooledTrajectory]:
    rows, columns = paths[0].rows, scan.source_columns
    if (
        "z" in rows.columns
        and "z" not in mapping.fields
        and rows.spool.rows > len(paths)
        and all(map(has_flat_z, paths))
    ):
        note = f"z never changes, so the path is 2-D. --fields z={columns['z']} keeps it 3-D."
        rows, columns = rows.without("z"), {role: name for role, name in columns.items() if role != "z"}
        paths = [path.replace(rows=rows, source_columns=columns).noting(note) for path in paths]
    if {geographic_axis(columns[axis]) for axis in "xy"} == {"x", "y"}:
        paths = [project_degrees(path) for path in paths]
    # Some pens start their clock again for each stroke, and a `recording` column has the last word.
    split_at_restarts = by_label and not (scan.found - scan.guessed) & {"recording", "stroke"}
    has_tracks = (
        "stream" in scan.found and not scan.names["stream"].may_be_merged and not all(map(_is_untracked, paths))
    )
    repaired, drops_untracked = [], False
    for path, advances in zip(paths, always_advance(paths), strict=True):
        try:
            repaired += [path] if advances else repair_clock(path, split_at_restarts)
        except InputError as error:
            if not (has_tracks and _is_untracked(path)):
                raise InputError(
                    f"{error}. Its other columns are {scan.unused}" if scan.unused else str(error)
                ) from None
            drops_untracked = True
    note = "The rows with no track are left out, since they are not one path."
    return [path.noting(note) for path in repaired] if drops_untracked else repaired


def _is_untracked(path: SpooledTrajectory) -> bool:
    return (path.stream or "").lower() in (*MISSING, "nan", "-1")


def _by_owner(values: Floats, owners: Integers) -> Iterable[tuple[int, Floats]]:
    order = np.argsort(owners, kind="stable")
    values, owners = values[order], owners[order]
    starts = np.flatnonzero(np.diff(owners, prepend=-1)).tolist()
    return ((int(owners[start]), values[start:stop]) for start, stop in pairwise([*starts, len(owners)]))
