"""Reads the library topic of a data folder's own Kafka straight from its files, whether or not Kafka is running.

A partition is a folder of segment files, each a sequence of record batches in the format that Kafka also sends.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kinestream.library.changelog import LibraryChangelog, entry_key_of

MAX_READ_TRIES = 5  # Kafka may be appending to the segments, or compacting them, while they are read.


class StoredTopic(NamedTuple):
    log: LibraryChangelog
    topic_id: str
    end_offset: int
    fingerprint: str  # As `fingerprint_of` gave it.
    entry_keys_on_disk: set[str]  # Forgotten entries are among them until compaction has erased their parts.
    # The next two are the history that compaction has not yet erased. They include commits that have tombstones.
    last_put_at: dict[tuple[str, str], int]  # For an entry's key and digest, the offset of the last commit to put it.
    removed_keys: set[str]  # The keys that some commit has removed.


def fingerprint_of(partition: Path) -> str:
    """The names, sizes and times of the partition's files, which change whenever it does. Empty if it is missing."""
    try:
        files = sorted(file for file in partition.iterdir() if file.suffix in (".log", ".swap", ".metadata"))
        return " ".join(f"{file.name}:{(status := file.stat()).st_size}:{status.st_mtime_ns}" for file in files)
    except FileNotFoundError:
        return ""


def read_topic(partition: Path, needs: Callable[[str], bool]) -> StoredTopic | None:
    """Returns None if the files cannot be read consistently, as after a crash that Kafka has not recovered from."""
    from aiokafka.errors import KafkaError

    for _ in range(MAX_READ_TRIES):
        # While a `.swap` file exists, compaction has removed some segments and not yet put their successor in place.
        if not (fingerprint := fingerprint_of(partition)) or ".swap" in fingerprint:
            continue
        try:
            topic = _read(partition, needs, fingerprint)
        except (FileNotFoundError, KafkaError, ValueError):
            continue
        if fingerprint_of(partition) == fingerprint:
            return topic
    return None


def _read(partition: Path, needs: Callable[[str], bool], fingerprint: str) -> StoredTopic:
    from aiokafka.record.memory_records import MemoryRecords

    log, end_offset, entry_keys = LibraryChangelog(needs), 0, set()
    last_put_at, removed_keys = dict[tuple[str, str], int](), set[str]()
    for segment in sorted(partition.glob("*.log")):
        batches, end_offset = MemoryRecords(segment.read_bytes()), int(segment.stem)
        while batch := batches.next_batch():
            if not batch.validate_crc():
                raise ValueError(f"{segment} is damaged")
            for record in batch:
                if commit := log.read(record.key, record.value):
                    last_put_at |= {(key, manifest.digest): record.offset for key, manifest in commit.put.items()}
                    removed_keys.update(commit.remove)
                end_offset = record.offset + 1
                if record.key and record.value is not None:
                    entry_keys.add(entry_key_of(record.key))
    # Kafka may write this file, which holds the topic's id, as late as the first record.
    topic_id = (partition / "partition.metadata").read_text("utf-8") if end_offset else ""
    return StoredTopic(log, topic_id, end_offset, fingerprint, entry_keys, last_put_at, removed_keys)
