"""Plain clients of the gateway's two kinds of subscription, and events to send them."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from websockets.asyncio.client import connect

from kinestream.records import ProducerRecord
from kinestream_schemas import Recognition
from kinestream_schemas.topics import RECOGNITIONS
from tests.support.commands import PATIENCE_S


def made_up(name, stream="robot", age_s=0.0, kind="gesture", **fields):
    fields = {"kind": kind, "label": name, "score": 1, "start": 0, "end": 1, "library": ""} | fields
    event = Recognition(id=name, stream=stream, received=time.time() - age_s, **fields)
    return ProducerRecord(RECOGNITIONS, stream.encode(), event.model_dump_json().encode())


class EventSource:
    def __init__(self, lines):
        self._lines, self.last_id = lines, None

    async def block(self):
        fields = {}
        async with asyncio.timeout(PATIENCE_S):
            while line := await anext(self._lines):
                name, _, fields[name] = line.partition(": ")
        self.last_id = fields["id"]
        return fields

    async def take(self, count):
        """The data of the next events, with the `event` name of each that has one."""
        events = []
        while len(events) < count:
            if "data" in (fields := await self.block()):
                events.append(json.loads(fields["data"]) | ({"event": fields["event"]} if "event" in fields else {}))
        return events


@asynccontextmanager
async def event_source(http, query="", last_id=None):
    async with http.stream(
        "GET", f"/v1/events?{query}", headers={"Last-Event-ID": last_id} if last_id else {}
    ) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        await (source := EventSource(answer.aiter_lines())).block()
        yield source


def websocket(url, **options):
    return connect(url, proxy=None, **options)


async def hear(socket, *types):
    """The next message of one of these types."""
    async with asyncio.timeout(PATIENCE_S):
        while (message := json.loads(await socket.recv()))["type"] not in types:
            pass
    return message
