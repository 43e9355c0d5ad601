"""A cursor is a subscriber's position in each topic, as text with which it can resume at any gateway replica."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from kinestream.errors import InputError
from kinestream.registry import all_topics
from kinestream.transport.bus import Offsets
from kinestream_schemas.topics import Topic

_CURSOR = re.compile(r"[\da-f]+(_[a-z][a-z\d-]*(\.\d{1,18})+)+", re.ASCII)

# Releases up to 0.4.0 named a topic by its initial, and wrote only the first eight characters of the identity.
_SHORT_CURSOR = re.compile(r"[\da-f]{8}(_[a-z]\d{1,18}(\.\d{1,18})*)+", re.ASCII)
_SHORT_NAMES = {
    name[0]: name
    for name in ("recognitions", "associations", "movements", "dead-letters", "spikes", "trajectories", "frames")
}


class Cursor(NamedTuple):
    is_same_broker: bool  # If not, its offsets mean nothing here.
    positions: dict[Topic[BaseModel], Offsets]


def write_cursor(identity: str, positions: Mapping[Topic[BaseModel], Offsets]) -> str:
    """Joins the broker's identity, each topic's name, and the next offset in each of that topic's partitions.

    >>> from kinestream_schemas.topics import RECOGNITIONS
    >>> write_cursor("c0ffee", {RECOGNITIONS: {0: 12, 2: 7}})
    'c0ffee_recognitions.12.0.7'
    """
    topics = (
        ".".join([topic.name, *(str(at.get(n, 0)) for n in range(max(at) + 1))]) for topic, at in positions.items()
    )
    return "_".join([identity, *topics])


def read_cursor(cursor: str, identity: str) -> Cursor:
    """Parses a cursor, for the broker with this `identity` to resume from. Unknown topics are ignored."""
    written_by, *parts = cursor.split("_")
    if _SHORT_CURSOR.fullmatch(cursor):
        identity, parts = identity[:8], [f"{_SHORT_NAMES.get(part[0])}.{part[1:]}" for part in parts]
    elif not _CURSOR.fullmatch(cursor):
        raise InputError(
            "the place to resume from must be a `cursor`, or the id of a server-sent event, as it was sent"
        )
    named = (part.split(".") for part in parts)
    positions = {
        all_topics()[name]: dict(enumerate(map(int, offsets))) for name, *offsets in named if name in all_topics()
    }
    return Cursor(written_by == identity, positions)
