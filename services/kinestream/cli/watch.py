"""Prints a topic's records as they arrive, for `tail`, `up --stdin` and the demo."""

import json

from pydantic import BaseModel

from kinestream.cli.terminal import print_status, show, show_points
from kinestream.errors import explain
from kinestream.transport.bus import Listener
from kinestream.transport.deduplication import SeenIds
from kinestream.transport.filters import EVERYTHING, Filter
from kinestream_schemas.associations import Event
from kinestream_schemas.frames import Frame
from kinestream_schemas.topics import Topic
from kinestream_schemas.trajectories import Points


async def print_records(
    listener: Listener, topic: Topic[BaseModel], wanted: Filter = EVERYTHING, count: int | None = None
) -> None:
    """Prints a repeated event only once. Returns after `count` records, or never if that is None."""
    seen, printed = SeenIds(), 0
    while printed != count:
        record, is_history = await listener.receive()
        key = (record.key or b"").decode(errors="replace")
        if not wanted.covers_stream(key):
            continue
        try:
            value = topic.read(record.value or b"", record.headers)
        except ValueError as error:
            print_status(f"partition {record.partition}, offset {record.offset}: {explain(error)}")
            continue
        if isinstance(value, Event):
            if not wanted.covers_event(value) or (listener.may_repeat and value in seen):
                continue
            seen.add(value)
        if is_history:
            continue
        if isinstance(value, Points):
            show_points(key, value)
        elif isinstance(value, Frame):
            print(json.dumps({"stream": key, "t": value.t, "bytes": len(value.image)}), flush=True)
        else:
            show(value)
        printed += 1
