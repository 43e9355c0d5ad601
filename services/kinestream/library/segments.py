"""Reads the library topic of a data folder's own Kafka straight from its files, whether or not Kafka is running.

A partition is a folder of segment files, each a row of record batches in the format that Kafka also sends.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kinestream.library.changelog import LibraryLog, entry_key_of

ATTEMPTS = 5  # Kafka may be appending to the segments, or compacting them, while they are read.


class StoredTopic(NamedTuple):
    log: LibraryLog
    topic_id: str
    end_offset: int
    listing: str  # As `listing_of` gave it.
    entry_keys_on_disk: set[str]  # Forgotten entries are among them until compaction has erased their parts.
    # The next two are the history that compaction has not yet erased. They include commits that have tombstones.
    last_put_at: dict[tuple[str, str], int]  # For an entry's key and digest, the offset of the last commit to put it.
    removed_keys: set[str]  # The keys that some commit has removed.


def listing_of(partition: Path) -> str:
    """A text that changes whenever the partition does. It is empty if there is no partition."""
    try:
        files = sorted(file for file in partition.iterdir() if file.suffix in (".log", ".swap", ".metadata"))
        return " ".join(f"{file.name}:{(status := file.stat()).st_size}:{status.st_mtime_ns}" for file in files)
    except FileNotFoundError:
        return ""


def read_topic(partition: Path, needs: Callable[[str], bool]) -> StoredTopic | None:
    """None if the files give no consistent picture, as after a crash that Kafka has not yet recovered from."""
    from aiokafka.errors import KafkaError

    for _ in range(ATTEMPTS):
        # While a `.swap` file exists, compaction has removed some segments and not yet put their successor in place.
        if not (listing := listing_of(partition)) or ".swap" in listing:
            continue
        try:
            topic = _read(partition, needs, listing)
        except (FileNotFoundError, KafkaError, ValueError):
            continue
        if listing_of(partition) == listing:
            return topic
    return None


def _read(partition: Path, needs: Callable[[str], bool], listing: str) -> StoredTopic:
    from aiokafka.record.memory_records import MemoryRecords

    log, end_offset, entry_keys = LibraryLog(needs), 0, set()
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
    return StoredTopic(log, topic_id, end_offset, listing, entry_keys, last_put_at, removed_keys)
