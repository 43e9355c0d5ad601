"""Records go out, as server-sent events."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from starlette.types import Receive, Scope, Send

from kinestream.gateway.feed import Feed
from kinestream.gateway.subscriptions import CURSOR, Note, Subscription, Wanted
from kinestream.gateway.system import System
from kinestream.registry import TopicName, all_topics
from kinestream.tasks import until_one_ends
from kinestream.transport.filters import Filter
from kinestream_schemas.recognitions import Kind
from kinestream_schemas.topics import RECOGNITIONS

router = APIRouter(tags=["Subscribing"])

RETRY_MS = 1000


async def wanted(
    stream: Annotated[
        tuple[str, ...], Query(description="Only this stream. * and ? are wildcards. May be repeated.")
    ] = (),
    kind: Annotated[tuple[Kind, ...], Query(description="Only recognitions of this kind. May be repeated.")] = (),
    label: Annotated[tuple[str, ...], Query(description="Only events with this label. May be repeated.")] = (),
    topic: Annotated[tuple[TopicName, ...], Query(description="May be repeated.")] = ("recognitions",),
    after: Annotated[str | None, Query(description="Resume after the message with this cursor or id.")] = None,
    from_start: Annotated[bool, Query(description="Begin with the oldest record that is kept.")] = False,
    last_event_id: Annotated[str | None, Header(description="As `after`. A browser sends it by itself.")] = None,
    token: Annotated[
        str | None, Query(description="The gateway's token, from a client that can set no header.")
    ] = None,
) -> Wanted:
    """The guard has checked `token`. It is listed here so that it counts as a known parameter."""
    topics = tuple(all_topics()[name] for name in dict.fromkeys(topic))
    return Wanted(topics, Filter.of(stream, kind, label), last_event_id or after, from_start)


class EventStream(Response):
    """Starlette's streaming response would wait for ever on a subscriber that has stopped reading."""

    media_type: Literal["text/event-stream"] = "text/event-stream"

    def __init__(self, feed: Feed, wanted: Wanted, status_code: int = 200) -> None:
        self._feed, self._wanted, self.status_code, self.background = feed, wanted, status_code, None
        self.init_headers({"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def pump(subscription: Subscription) -> None:
            async for notes in subscription.notes():
                await write("".join(map(_event, notes)))

        async def disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async with self._feed.subscription(self._wanted) as subscription:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await until_one_ends(pump(subscription), subscription.overflow(), disconnected(), self._feed.closed())
        await asyncio.wait([ending := asyncio.ensure_future(write("", more=False))], timeout=1)
        ending.cancel()


@router.get("/events", response_class=EventStream, responses={200: {"description": "An event for each record"}})
async def subscribe(request: Request, wanted: Annotated[Wanted, Depends(wanted)]) -> Response:
    """Server-sent events, from now on, each at most once. After a reconnect they resume where they left off.

    A recognition is an unnamed event. The records of other topics are named after their topic.
    """
    return EventStream(System.of(request).feed, wanted)


def _event(note: Note) -> str:
    if note.type == CURSOR:
        return f"retry: {RETRY_MS}\nid: {note.cursor}\n\n"
    name = "" if note.type == RECOGNITIONS.name else f"event: {note.type}\n"
    return f"{name}id: {note.cursor}\ndata: {note.json}\n\n"
