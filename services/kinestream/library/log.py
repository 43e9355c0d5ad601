"""The library as records of a compacted topic.

A change is written as its entries, cut into parts, and then one commit record. Readers apply it when they
see the commit, so a writer that dies half-way changes nothing. Parts that no longer count get tombstones.
"""

from collections import defaultdict
from collections.abc import Iterator
from uuid import uuid4

import orjson

from kinestream.errors import LibraryError, explain
from kinestream.library.contents import Change, Library, check_format, digest, dump_entry, load_entry
from kinestream_schemas.library import LIBRARY_FORMAT, Commit, Entry, Manifest

PART_BYTES = 500_000

Keyed = tuple[bytes | None, bytes | None]  # a record's key and value


def change_records(change: Change) -> tuple[list[Keyed], Keyed]:
    """The parts, and the commit to send once they are acknowledged."""
    change_id = uuid4().hex
    parts: list[Keyed] = []
    put = {}
    for key, entry in change.put.items():
        stored = dump_entry(entry)
        cuts = range(0, len(stored), PART_BYTES)
        put[key] = Manifest(digest=digest(entry), parts=len(cuts))
        parts += zip(_part_keys(change_id, key, put[key]), (stored[at : at + PART_BYTES] for at in cuts), strict=True)
    commit = Commit(format=LIBRARY_FORMAT, put=put, remove=list(change.remove))
    return parts, (f"commit/{change_id}".encode(), commit.model_dump_json().encode())


class LibraryLog:
    """Rebuilds the library from its records, keeping the entries of the given kinds, or of all."""

    def __init__(self, kinds: frozenset[str] | None = None) -> None:
        self._kinds = kinds
        self._parts: dict[bytes, bytes] = {}  # awaiting their commit
        self._entries: dict[str, Entry] = {}
        self._digests: dict[str, str] = {}
        self._homes: dict[str, list[bytes]] = defaultdict(list)  # each entry's part keys, old copies included
        self._library: Library | None = None

    def read(self, key: bytes | None, value: bytes | None) -> None:
        """Takes the next record. One that is neither a part nor a commit is not ours, and is passed over."""
        if key is None or value is None:
            return
        if key.startswith(b"commit/"):
            self._apply(key.decode().removeprefix("commit/"), _parse_commit(value))
        elif key.startswith(b"part/") and self._keeps(key.split(b"/", 3)[-1].decode(errors="replace")):
            self._parts[key] = value

    def library(self) -> Library:
        """Call it only at the end of the topic: before that, compaction may have left holes."""
        if self._library is None:
            if lost := [key for key in self._digests if self._keeps(key) and key not in self._entries]:
                raise LibraryError(f"the library topic has lost {lost[0]}; its cleanup.policy must be compact")
            self._library = Library(self._entries, self._digests)
        return self._library

    def tombstones(self, change: Change) -> Iterator[Keyed]:
        """For the parts that a change, not yet read, makes obsolete."""
        for key in (*change.remove, *change.put):
            yield from ((part, None) for part in self._homes.get(key, ()))

    def _keeps(self, entry_key: str) -> bool:
        return self._kinds is None or entry_key.partition("/")[0] in self._kinds

    def _apply(self, change_id: str, commit: Commit) -> None:
        self._library = None
        for key in (*commit.remove, *commit.put):
            self._entries.pop(key, None)
            self._digests.pop(key, None)
        for key, manifest in commit.put.items():
            homes = _part_keys(change_id, key, manifest)
            parts = [self._parts.pop(home) for home in homes if home in self._parts]
            self._digests[key] = manifest.digest
            self._homes[key] += homes
            if len(parts) == manifest.parts:
                self._entries[key] = load_entry(key, b"".join(parts))


def _part_keys(change_id: str, entry_key: str, manifest: Manifest) -> list[bytes]:
    return [f"part/{change_id}/{number}/{entry_key}".encode() for number in range(manifest.parts)]


def _parse_commit(value: bytes) -> Commit:
    try:
        document = orjson.loads(value)
        check_format(document.get("format") if isinstance(document, dict) else None, "the library topic")
        return Commit.model_validate(document)
    except ValueError as error:
        raise LibraryError(f"the library topic holds a commit that cannot be read: {explain(error)}") from error
