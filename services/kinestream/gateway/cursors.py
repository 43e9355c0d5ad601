"""Where a subscriber has got to, as text that it can hand to any replica of the gateway."""

import re
from collections.abc import Mapping

from pydantic import BaseModel

from kinestream.errors import InputError
from kinestream.runtime.bus import Offsets
from kinestream_schemas.topics import Topic

_CURSOR = re.compile(r"[\da-f]+(_[a-z]\d{1,18}(\.\d{1,18})*)+", re.ASCII)


def write_cursor(identity: str, places: Mapping[Topic[BaseModel], Offsets]) -> str:
    """The broker, then each topic's initial and the next offset in each of its partitions.

    >>> from kinestream_schemas.topics import RECOGNITIONS
    >>> write_cursor("c0ffee", {RECOGNITIONS: {0: 12, 1: 0, 2: 7}})
    'c0ffee_r12.0.7'
    """
    topics = (topic.name[0] + ".".join(str(at[n]) for n in range(len(at))) for topic, at in places.items())
    return "_".join([identity, *topics])


def read_cursor(cursor: str, topic: Topic[BaseModel]) -> tuple[str, Offsets | None]:
    """Its broker, and its place in the topic if it has one."""
    if not _CURSOR.fullmatch(cursor):
        raise InputError(
            "the place to resume from must be a `cursor`, or the id of a server-sent event, as it was sent"
        )
    identity, *parts = cursor.split("_")
    places = (dict(enumerate(map(int, part[1:].split(".")))) for part in parts if part[0] == topic.name[0])
    return identity, next(places, None)
