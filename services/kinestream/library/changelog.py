"""Stores the library as a changelog on a compacted Kafka topic, and rebuilds it from that topic's records.

A change is written as its entries, cut into parts, and then one commit record. Readers apply it when they see the
commit, so a writer that dies half-way changes nothing. Parts and commits that are obsolete get tombstones, and
compaction then erases them.
"""

import logging
from collections.abc import Callable
from uuid import uuid4

import orjson

from kinestream.errors import explain
from kinestream.library.entries import Unusable, check_format, digest, dump_entry, load_entry, warn_about
from kinestream.library.library import Change, Library
from kinestream_schemas.library import LIBRARY_FORMAT, Commit, Entry, Manifest

PART_BYTES = 500_000  # A clip may be larger than a Kafka record can be, so entries are cut into parts of this size.
LOST_PARTS = Unusable("the library topic has lost it; its cleanup.policy must be compact")

KeyAndValue = tuple[bytes | None, bytes | None]  # A record whose value is None is a tombstone.

log = logging.getLogger(__name__)


def change_records(change: Change) -> tuple[list[KeyAndValue], KeyAndValue]:
    """Returns a change's parts, and its commit, which must be sent only once the parts are acknowledged."""
    change_id = uuid4().hex.encode()
    parts: list[KeyAndValue] = []
    put = {}
    for key, entry in change.put.items():
        stored = dump_entry(entry)
        cuts = range(0, len(stored), PART_BYTES)
        put[key] = Manifest(digest=digest(entry), parts=len(cuts))
        parts += zip(_part_keys(change_id, key, put[key]), (stored[at : at + PART_BYTES] for at in cuts), strict=True)
    commit = Commit(format=LIBRARY_FORMAT, put=put, remove=list(change.remove))
    return parts, (b"commit/" + change_id, commit.model_dump_json().encode())


class LibraryChangelog:
    """Rebuilds the library from its records. It loads only the entries whose keys it `needs`."""

    def __init__(self, needs: Callable[[str], bool] = lambda _: True) -> None:
        self._needs = needs
        self.unreadable: set[bytes] = set()  # The ids of the changes whose commits could not be parsed.
        self._commits: dict[bytes, Commit] = {}  # By change id, oldest first. A tombstone removes one.
        self._parts: dict[bytes, bytes] = {}  # By record key. A part's value is emptied once its commit has come.
        self._current: dict[str, bytes] = {}  # For each entry's key, the id of the change that last put it.
        self._loaded: dict[str, Entry | Unusable] = {}
        self._library, self._is_outdated = Library(), False

    def read(self, key: bytes | None, value: bytes | None) -> Commit | None:
        """Applies the topic's next record, and returns it if it is a new commit. Unknown kinds of key are skipped."""
        kind, _, rest = (key := key or b"").partition(b"/")
        if kind == b"commit" and value is None:
            self._drop_commit(rest)
        elif kind == b"commit" and value is not None:
            return self._read_commit(rest, value)
        elif kind == b"part" and value is None:
            self._parts.pop(key, None)
        elif kind == b"part" and value is not None:
            self._parts[key] = value if self._needs(entry_key_of(key)) else b""
        return None

    def library(self) -> Library:
        """Call this only at the end of the topic. Before that, compaction may have left holes."""
        if self._is_outdated:
            digests = {key: self._commits[change_id].put[key].digest for key, change_id in self._current.items()}
            before, self._library, self._is_outdated = self._library, Library.loaded(self._loaded, digests), False
            warn_about(self._library.unusable, before.unusable)
        return self._library

    def obsolete_keys(self) -> list[bytes]:
        """The records that later commits have made needless, in the order in which to write their tombstones.

        Older commits come first. Otherwise one that put an entry could outlast the one that removed it.
        """
        latest_change = {key: change_id for change_id, c in self._commits.items() for key in (*c.remove, *c.put)}
        put_by_kept_commits, commits = set[str](), list[bytes]()
        for change_id, commit in self._commits.items():
            # A removal must stay while an older commit that put the same key stays, or the entry would come back.
            masks_a_kept_put = any(
                latest_change[key] == change_id and key in put_by_kept_commits for key in commit.remove
            )
            if masks_a_kept_put or any(latest_change[key] == change_id for key in commit.put):
                put_by_kept_commits.update(commit.put)
            else:
                commits.append(b"commit/" + change_id)
        committed = ((part, change_id) for part in self._parts if (change_id := _change_id_of(part)) in self._commits)
        return [
            *(part for part, change_id in committed if latest_change.get(entry_key_of(part)) != change_id),
            *commits,
        ]

    def uncommitted_parts(self) -> set[bytes]:
        """The parts of changes that are being written, or whose writers died."""
        committed = self._commits.keys() | self.unreadable
        return {part for part in self._parts if _change_id_of(part) not in committed}

    def _read_commit(self, change_id: bytes, value: bytes) -> Commit | None:
        try:
            document = orjson.loads(value)
            check_format(document.get("format") if isinstance(document, dict) else None, "the library topic")
            commit = Commit.model_validate(document)
        except ValueError as error:
            log.warning("Passing over a commit in the library topic that cannot be read: %s", explain(error))
            self.unreadable.add(change_id)
            return None
        if change_id in self._commits:  # A copy of the topic may repeat records.
            return None
        self._commits[change_id] = commit
        self._remove(*commit.remove, *commit.put)
        for key, manifest in commit.put.items():
            self._current[key] = change_id
            if self._needs(key):
                self._loaded[key] = self._load(change_id, key, manifest)
        return commit

    def _drop_commit(self, change_id: bytes) -> None:
        """Handles a commit's tombstone, and removes any entries that still come from that commit.

        A slow reader may never see the later commit that removed them, if compaction has already erased it.
        """
        self.unreadable.discard(change_id)
        if commit := self._commits.pop(change_id, None):
            self._remove(*(key for key in commit.put if self._current.get(key) == change_id))

    def _remove(self, *keys: str) -> None:
        for key in keys:
            self._current.pop(key, None)
            self._loaded.pop(key, None)
            self._is_outdated = True

    def _load(self, change_id: bytes, key: str, manifest: Manifest) -> Entry | Unusable:
        if manifest.parts > len(self._parts):
            return LOST_PARTS
        part_keys = _part_keys(change_id, key, manifest)
        if not all(part in self._parts for part in part_keys):
            return LOST_PARTS
        stored = b"".join(self._parts[part] for part in part_keys)
        self._parts |= dict.fromkeys(part_keys, b"")
        return load_entry(key, stored, manifest.digest)


def entry_key_of(part_key: bytes) -> str:
    return part_key.split(b"/", 3)[-1].decode(errors="replace")


def _change_id_of(part_key: bytes) -> bytes:
    return part_key.partition(b"/")[2].partition(b"/")[0]


def _part_keys(change_id: bytes, entry_key: str, manifest: Manifest) -> list[bytes]:
    return [b"part/%b/%d/%b" % (change_id, number, entry_key.encode()) for number in range(manifest.parts)]
