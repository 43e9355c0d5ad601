"""The one library of a data folder, whether the services run embedded or on the folder's own Kafka.

The library lives in SQLite. The folder's own Kafka has a copy in its `library` topic, which services read and clients
write. Every read first merges what has changed in that copy, and `publish` sends changes the other way. The base of the
merge is stored in the same transaction as its result, so a crash cannot separate the two.
"""

import fcntl
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock

from filelock import FileLock, Timeout

from kinestream.errors import LibraryError
from kinestream.library.data_folder import DataFolder
from kinestream.library.entries import identity_of, key_of, kind_of
from kinestream.library.exports import write_export
from kinestream.library.library import Change, Library
from kinestream.library.merging import MergeBase, merge, unpublished_change
from kinestream.library.model_files import erase_models_of_forgotten_clips
from kinestream.library.segments import fingerprint_of, read_topic
from kinestream.library.sqlite import BUSY_TIMEOUT_S, SqliteLibrary
from kinestream.recordings import BY_KIND

log = logging.getLogger(__name__)


class FolderLibrary:
    """Other threads and processes may use the same folder at any time."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder
        self._sqlite = SqliteLibrary(folder.library_file)
        self._base = MergeBase()
        self._published: Library | None = None  # The library when the topic was last known to have all of it.
        self._thread_lock = RLock()
        folder.make_private()
        self._adopt_shared_library()

    def read(self, timeout_s: float = BUSY_TIMEOUT_S) -> Library:
        """The library as it is now. This is the same object as last time if nothing has changed."""
        with self._thread_lock:
            if (fingerprint := fingerprint_of(self.folder.library_partition)) not in ("", self._base.fingerprint):
                self._base = self._stored_base()
                if fingerprint != self._base.fingerprint or self._sqlite.read(timeout_s).unusable:
                    with self._locked(timeout_s):
                        self._merge()
            return self._sqlite.read(timeout_s)

    def apply(self, change: Change) -> None:
        with self._locked():
            self._merge()
            self._store(change)
        if _removes_a_clip(change):
            self.erase_kafka_copy()

    def publish(self, write: Callable[[Change], None]) -> None:
        """Calls `write` with what the topic lacks, if anything. Kafka must be running."""
        if (library := self.read()) is self._published:
            return
        with self._locked():
            if self._merge():
                if change := unpublished_change(library := self._sqlite.read(), self._base):
                    write(change)
                    self._merge()
                self._published = library

    def erase_kafka_copy(self) -> None:
        """Deletes the topic's files if they hold a forgotten clip and Kafka, which would compact them, is stopped.

        Kafka then starts with an empty topic, and the library is published to it again.
        """
        partition, trash = self.folder.library_partition, self.folder.kafka / "erased"
        if not (partition.exists() or trash.exists()):
            return
        with suppress(Timeout, BlockingIOError), _kafka_kept_stopped(self.folder), self._locked():
            shutil.rmtree(trash, ignore_errors=True)  # A process may have died while it was deleting this.
            if self._merge() and (topic := read_topic(partition, needs=lambda _: False)) and not topic.log.unreadable:
                forgotten = topic.entry_keys_on_disk - self._sqlite.read().digests.keys()
                if any(kind_of(key) == "action" for key in forgotten):
                    # Renaming is one step. A topic that had lost only some segments would seem to have removed entries.
                    shutil.rmtree(partition.rename(trash))
                    self._merge()

    def _merge(self) -> bool:
        """Brings in what has changed on the topic, with the lock held. False if the topic cannot be read just now."""
        if not self.folder.kafka.is_dir():
            return True
        self._base = self._stored_base()
        if not self.folder.library_partition.exists():
            if self._base.digests:
                self._set_base(Change(), MergeBase())
            return True
        own = self._sqlite.read()
        # Even a topic that has not changed is read if it may have a sound copy of a damaged entry.
        if fingerprint_of(self.folder.library_partition) == self._base.fingerprint and not own.unusable:
            return True
        # A recording's key is a hash of its content, so one that the folder has need not be loaded again.
        is_needed = lambda key: key not in own.entries or kind_of(key) not in BY_KIND  # noqa: E731
        if (topic := read_topic(self.folder.library_partition, is_needed)) is None:
            return False
        change, base, superseded = merge(own, topic, self._base)
        if superseded:
            kept = Library({key_of(entry): entry for entry in superseded})
            write_export(kept, file := self.folder.path / f"superseded-{kept.version}.json")
            log.warning(
                "Some settings were changed both with and without Kafka. The versions that lost are in %s", file
            )
        if change or base != self._base:
            self._set_base(change, base)
        return True

    def _set_base(self, change: Change, base: MergeBase) -> None:
        self._store(change, merge_base=base.model_dump_json().encode())
        self._base, self._published = base, None

    def _store(self, change: Change, **metadata: bytes) -> None:
        self._sqlite.apply(change, **metadata)
        self.folder.make_private()
        if _removes_a_clip(change):
            clips = [identity_of(key) for key in self._sqlite.read().digests if kind_of(key) == "action"]
            erase_models_of_forgotten_clips(self.folder.models, clips)

    def _stored_base(self) -> MergeBase:
        with suppress(ValueError):  # Without a base, the next merge works one out.
            return MergeBase.model_validate_json(self._sqlite.metadata("merge_base") or b"")
        return MergeBase()

    @contextmanager
    def _locked(self, timeout_s: float = BUSY_TIMEOUT_S) -> Iterator[None]:
        """Only one process at a time may merge, publish or write. SQLite's own lock will do if there is no Kafka."""
        with self._thread_lock:
            if not self.folder.kafka.is_dir():
                yield
                return
            try:
                lock = FileLock(self.folder.kafka / f"{self.folder.prefix}.library.lock", timeout=timeout_s).acquire()
            except Timeout:
                raise LibraryError(f"another process has the library {self._sqlite.path} locked") from None
            with lock:
                yield

    def _adopt_shared_library(self) -> None:
        """Up to release 0.4.0, `up` with a prefix and no broker used the library that is now the default prefix's."""
        own, shared = self.folder.library_file, DataFolder(self.folder.path).library_file
        if not own.exists() and shared.exists():
            last = self.folder.saved_connection()
            if (last.prefix, last.broker, last.has_own_library) == (self.folder.prefix, None, False):
                self._store(Change(SqliteLibrary(shared).read().entries))


@contextmanager
def _kafka_kept_stopped(folder: DataFolder) -> Iterator[None]:
    """Raises if it is running. Kafka's own lock is tried too, because it may outlive the process that started it."""
    with FileLock(folder.kafka_lock, blocking=False), (folder.kafka / "topics" / ".lock").open("a") as own_lock:
        fcntl.lockf(own_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _removes_a_clip(change: Change) -> bool:
    return any(kind_of(key) == "action" for key in change.remove)
