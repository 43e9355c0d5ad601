"""Stores a library in an SQLite file, with each entry as a row of JSON beside its key and digest."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kinestream.errors import LibraryError
from kinestream.library.entries import Unusable, check_format, digest, dump_entry, load_entry, warn_about
from kinestream.library.library import Change, Library
from kinestream.library.private_files import make_private_folder
from kinestream_schemas.library import LIBRARY_FORMAT, Entry

BUSY_TIMEOUT_S = 30.0  # How long to wait for another process's lock. Importing many clips can hold it for seconds.
# Columns are read as bytes, because a damaged byte may leave text that is not UTF-8.
_ROWS = "SELECT CAST(key AS BLOB), CAST(digest AS BLOB), rowid FROM entries"
_TABLES = (
    "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, digest TEXT NOT NULL, entry BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, note BLOB NOT NULL)",
)


class SqliteLibrary:
    """Other processes may write at any time, so each read compares the digests, and loads the entries that changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached = Library()
        self._cached_file_stat = (0, 0)  # The file's time and size when it was last read.

    def read(self, timeout_s: float = BUSY_TIMEOUT_S) -> Library:
        """The library as it is now. This is the same object as last time if nothing has changed."""
        if not self.path.exists():
            return self._cached if not self._cached.digests else Library()
        cached, file_stat = self._cached, ((status := self.path.stat()).st_mtime_ns, status.st_size)
        with self._transaction("BEGIN", timeout_s) as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                if cached.digests:
                    raise LibraryError(f"the library {self.path} has been emptied, or is being replaced")
                return cached  # Its first writer has not committed yet.
            rows = {_text(key): (_text(stored), rowid) for key, stored, rowid in database.execute(_ROWS)}
            digests = {key: stored for key, (stored, _) in rows.items()}
            # An entry that was taught again after it was damaged has the same digest as before.
            if digests != cached.digests or (cached.unusable and file_stat != self._cached_file_stat):
                unchanged = {key for key, _ in digests.items() & cached.digests.items()} & cached.entries.keys()
                loaded = {
                    key: cached.entries[key] if key in unchanged else _load(database, key, *row)
                    for key, row in rows.items()
                }
                self._cached, self._cached_file_stat = Library.loaded(loaded, digests), file_stat
                warn_about(self._cached.unusable, cached.unusable)
        return self._cached

    def metadata(self, name: str) -> bytes | None:
        """What `apply` last stored under this name."""
        if not self.path.exists():
            return None
        with self._transaction("BEGIN") as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'notes'").fetchone():
                return None
            return next((note for (note,) in database.execute("SELECT note FROM notes WHERE name = ?", [name])), None)

    def apply(self, change: Change, **metadata: bytes) -> None:
        """Stores the change and the metadata in one transaction."""
        make_private_folder(self.path.parent)
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)
        with self._transaction("BEGIN IMMEDIATE") as database:
            database.execute("PRAGMA secure_delete = ON")  # What is forgotten is overwritten with zeros.
            for table in _TABLES:
                database.execute(table)
            database.execute(f"PRAGMA user_version = {LIBRARY_FORMAT}")
            if removed := set(change.remove):
                rowids = [(rowid,) for key, _, rowid in database.execute(_ROWS) if _text(key) in removed]
                if removed & self._cached.unusable.keys():
                    database.execute("REINDEX entries")  # A row whose key is damaged no longer matches the index.
                database.executemany("DELETE FROM entries WHERE rowid = ?", rowids)
            rows = [(key, digest(entry), dump_entry(entry)) for key, entry in change.put.items()]
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            database.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", metadata.items())

    @contextmanager
    def _transaction(self, begin: str, timeout_s: float = BUSY_TIMEOUT_S) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=timeout_s)) as database, database:
                database.execute(begin)
                check_format(database.execute("PRAGMA user_version").fetchone()[0], str(self.path))
                yield database
        except sqlite3.Error as error:
            raise LibraryError(f"cannot use the library {self.path}: {error}") from error


def _load(database: sqlite3.Connection, key: str, stored_digest: str, rowid: int) -> Entry | Unusable:
    try:
        (stored,) = database.execute("SELECT CAST(entry AS BLOB) FROM entries WHERE rowid = ?", [rowid]).fetchone()
    except sqlite3.DatabaseError as error:
        return Unusable(str(error))
    return load_entry(key, stored or b"", stored_digest)


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")
