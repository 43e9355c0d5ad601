"""Merging a folder's library with its Kafka's copy loses no entry, and brings no forgotten one back."""

import sqlite3
from contextlib import closing

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from kinestream.library.changelog import LibraryChangelog, change_records
from kinestream.library.data_folder import DataFolder
from kinestream.library.entries import key_of
from kinestream.library.folder_library import FolderLibrary
from kinestream.library.library import Change
from kinestream_schemas import Fact

CUP, PEN = Fact(object="cup", action="drink"), Fact(object="pen", action="write")


class TopicFiles:
    """The library topic as the folder's own Kafka would store it."""

    def __init__(self, folder):
        self.partition, self.log, self.end_offset = folder.library_partition, LibraryChangelog(), 0
        self.partition.mkdir(parents=True)
        (self.partition / "partition.metadata").write_text("topic_id: one")

    def append(self, key, value):
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 10**6)
        builder.append(0, 0, key, value, [])
        with (self.partition / f"{0:020}.log").open("ab") as segment:
            segment.write(self.end_offset.to_bytes(8) + builder.build()[8:])
        self.log.read(key, value)
        self.end_offset += 1

    def apply(self, change):
        parts, commit = change_records(change)
        for record in (*parts, commit):
            self.append(*record)
        for key in self.log.obsolete_keys():
            self.append(key, None)


def adding(*entries):
    return Change({key_of(entry): entry for entry in entries})


def objects(library):
    return [fact.object for fact in library.facts.values()]


@pytest.fixture
def store(data):
    return FolderLibrary(DataFolder(data))


@pytest.fixture
def topic(store):
    return TopicFiles(store.folder)


@pytest.mark.parametrize("merged_before", [False, True])
def test_an_entry_that_is_forgotten_as_soon_as_it_is_published_stays_forgotten(store, topic, merged_before):
    def publish_and_forget(change):
        topic.apply(change)
        topic.apply(Change(remove=(key_of(CUP),)))

    store.apply(adding(PEN))
    if merged_before:
        store.publish(topic.apply)
    store.apply(adding(CUP))
    store.publish(publish_and_forget)
    store.publish(topic.apply)
    assert objects(store.read()) == objects(topic.log.library()) == ["pen"]

    store.apply(adding(CUP))
    store.publish(topic.apply)
    assert objects(store.read()) == objects(topic.log.library()) == ["cup", "pen"]


def test_an_unreadable_commit_does_not_undo_forgetting(store, topic):
    store.apply(adding(CUP, PEN))
    store.publish(topic.apply)
    topic.append(b"commit/junk", b"not JSON")
    topic.apply(Change(remove=(key_of(CUP),)))
    store.publish(topic.apply)
    assert objects(store.read()) == objects(topic.log.library()) == ["pen"]


@pytest.mark.parametrize("damage", ["key = key || 'x'", "digest = 'x'", "entry = x'00'"])
def test_a_damaged_row_is_restored_from_the_topic(store, topic, damage):
    store.apply(adding(CUP, PEN))
    store.publish(topic.apply)
    with closing(sqlite3.connect(store.folder.library_file)) as database, database:
        database.execute(f"UPDATE entries SET {damage} WHERE key = ?", [key_of(CUP)])
    restarted = FolderLibrary(store.folder)
    restarted.publish(topic.apply)
    assert objects(restarted.read()) == objects(topic.log.library()) == ["cup", "pen"]
    assert restarted.read().unusable == {}


def test_an_erasure_that_was_interrupted_is_finished(store, topic):
    trash = topic.partition.rename(store.folder.kafka / "erased")
    store.erase_kafka_copy()
    assert not trash.exists()
