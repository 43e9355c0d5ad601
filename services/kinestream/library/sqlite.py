"""The library of a data folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kinestream.errors import LibraryError
from kinestream.library.contents import Change, Library, check_format, digest, dump_entry, load_entry
from kinestream_schemas.library import LIBRARY_FORMAT

FILE_NAME = "library.sqlite"
BUSY_TIMEOUT_S = 30.0


class SqliteLibrary:
    """One table of entries as JSON. Other processes may write to it at any time."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._known = Library()

    def read(self) -> Library:
        """The library as it is now: the same object as last time, if nothing has changed."""
        if not self.path.exists():
            return self._known if not self._known.digests else Library()
        known = self._known
        with self._transaction("BEGIN") as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                return known  # its first writer has not committed yet
            digests = dict(database.execute("SELECT key, digest FROM entries"))
            if digests != known.digests:
                entries = {key: known.entries[key] for key, _ in digests.items() & known.digests.items()}
                for key in digests.keys() - entries.keys():
                    (stored,) = database.execute("SELECT entry FROM entries WHERE key = ?", [key]).fetchone()
                    entries[key] = load_entry(key, stored)
                self._known = Library(entries, digests)
        return self._known

    def apply(self, change: Change) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction("BEGIN IMMEDIATE") as database:
            database.execute("PRAGMA secure_delete = ON")  # what is forgotten leaves the file
            database.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, digest TEXT NOT NULL, entry BLOB NOT NULL)"
            )
            database.execute(f"PRAGMA user_version = {LIBRARY_FORMAT}")
            database.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in change.remove])
            rows = [(key, digest(entry), dump_entry(entry)) for key, entry in change.put.items()]
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_S)) as database, database:
                database.execute(begin)
                check_format(database.execute("PRAGMA user_version").fetchone()[0], str(self.path))
                yield database
        except sqlite3.Error as error:
            raise LibraryError(f"cannot use the library {self.path}: {error}") from error
