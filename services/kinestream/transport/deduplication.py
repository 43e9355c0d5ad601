"""Drops repeated events by their ids. The services deliver at least once, so a crash can publish an event again."""

import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from kinestream.errors import explain
from kinestream.transport.bus import Listener
from kinestream_schemas.associations import Event
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import Topic

REMEMBERED_EVENTS = 100_000  # This bounds a subscriber's memory. A repeat comes long before its id is pushed out.
HISTORY_RECORDS = 1000  # This many earlier events of each partition are read, to recognize repeats after a restart.

AnyEvent = TypeVar("AnyEvent", bound=Event)

log = logging.getLogger(__name__)


async def deduplicate(
    listener: Listener, topic: Topic[AnyEvent], wanted: Callable[[AnyEvent], bool]
) -> AsyncIterator[AnyEvent]:
    """Yields each wanted event at most once."""
    seen = SeenIds()
    while True:
        record, is_history = await listener.receive()
        try:
            event = topic.read(record.value or b"")
        except ValueError as error:
            log.warning("skipping a record that is no %s: %s", topic.model.__name__.lower(), explain(error))
            continue
        if listener.may_repeat and event in seen:
            continue
        if is_history or not wanted(event):
            seen.add(event)
        elif await listener.claim(record):
            seen.add(event)
            yield event


def is_fresh(event: Event, max_age_s: float | None) -> bool:
    return max_age_s is None or event.received is None or time.time() - event.received <= max_age_s


class SeenIds:
    """The ids of the latest events.

    A stream that has expired numbers its runs from the start again, so an id that returns much later is a new event.
    """

    def __init__(self) -> None:
        self._received: OrderedDict[str, float] = OrderedDict()

    def __contains__(self, event: Event) -> bool:
        before = self._received.get(event.id)
        return before is not None and abs((event.received or 0.0) - before) < STREAM_EXPIRY_S

    def add(self, event: Event) -> None:
        self._received[event.id] = event.received or 0.0
        if len(self._received) > REMEMBERED_EVENTS:
            self._received.popitem(last=False)
