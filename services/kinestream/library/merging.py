"""A three-way merge of a folder's library with its copy on the folder's own Kafka.

Either side may have changed. Comparing each with the base, which is what they last had in common, tells an entry that
one side has added from an entry that the other has forgotten.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from kinestream.library.library import Change, Library
from kinestream.library.segments import StoredTopic
from kinestream_schemas.library import Entry, LabelRule, StreamRule


class MergeBase(BaseModel):
    """What the topic held when it was last merged. A side that differs from this has changed since."""

    topic_id: str = ""
    end_offset: int = 0
    fingerprint: str = ""  # Of the topic's files. While it is the same, they need not be read again.
    digests: dict[str, str] = {}


class Merge(NamedTuple):
    change: Change  # To apply to the folder's library.
    base: MergeBase  # For the next merge.
    superseded: list[Entry]  # The folder's version of each entry that both sides had changed.


def merge(own: Library, topic: StoredTopic, base: MergeBase) -> Merge:
    """Works out what the folder must take from the topic. `unpublished_change` gives the other direction."""
    theirs, before = topic.log.library(), _digests_at_base(own, topic, base)
    put, remove, superseded = dict[str, Entry](), list[str](), list[Entry]()
    for key in before.keys() - theirs.digests.keys():
        # If some commit cannot be read, it may be the one that put this entry, so a removal needs evidence.
        if own.digests.get(key) == before[key] and (key in topic.removed_keys or not topic.log.unreadable):
            remove.append(key)
    damaged_key_by_digest = {own.digests[key]: key for key in own.unusable.keys() - theirs.digests.keys()}
    for key, entry in theirs.entries.items():
        if damaged_key := damaged_key_by_digest.get(theirs.digests[key]):
            # The damage is in the row's key. The entry must not be taken for one that the user forgot.
            put[key] = entry
            remove.append(damaged_key)
        elif key in own.unusable or theirs.digests[key] not in (before.get(key), own.digests.get(key)):
            put[key] = entry
            if key in own.entries and own.digests[key] != before.get(key):
                superseded.append(ours := own.entries[key])
                put[key] = _combined(ours, entry)
    # An unusable entry is not copied, so its absence from the folder must not be taken for a removal.
    uncopied = theirs.unusable.keys() - own.digests.keys() - before.keys()
    digests = {key: digest for key, digest in theirs.digests.items() if key not in uncopied}
    base = MergeBase(
        topic_id=topic.topic_id, end_offset=topic.end_offset, fingerprint=topic.fingerprint, digests=digests
    )
    return Merge(Change(put, tuple(remove)), base, superseded)


def unpublished_change(own: Library, base: MergeBase) -> Change:
    """What has changed in the folder since the last merge, as a change to the topic."""
    put = {key: entry for key, entry in own.entries.items() if own.digests[key] != base.digests.get(key)}
    return Change(put, tuple(base.digests.keys() - own.digests.keys()))


def _digests_at_base(own: Library, topic: StoredTopic, base: MergeBase) -> Mapping[str, str]:
    """The entries that both sides are known to have had, which is the common ancestor of the merge."""
    if not (base.topic_id and topic.topic_id == base.topic_id and topic.end_offset >= base.end_offset):
        base = MergeBase()  # The two were never merged, or the topic has been created again.
    # The topic may have been given one of the folder's entries since, and have lost it again before this merge.
    shared_since = (pair for pair in own.digests.items() if topic.last_put_at.get(pair, -1) >= base.end_offset)
    return base.digests | dict(shared_since)


def _combined(ours: Entry, theirs: Entry) -> Entry:
    """Settings are merged field by field. Where the two sides disagree, the topic wins."""
    if isinstance(ours, StreamRule | LabelRule) and isinstance(theirs, StreamRule | LabelRule):
        settings = ours.settings.model_copy(update=theirs.settings.model_dump(exclude_none=True))
        return theirs.model_copy(update={"settings": settings})
    return theirs
