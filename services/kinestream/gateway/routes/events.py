"""The route that sends records to a subscriber as server-sent events."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from starlette.types import Receive, Scope, Send

from kinestream.gateway.app_state import AppState
from kinestream.gateway.fanout import Fanout
from kinestream.gateway.subscriptions import CURSOR, Envelope, Subscription, SubscriptionRequest
from kinestream.registry import TopicName, all_topics
from kinestream.tasks import until_one_ends
from kinestream.transport.filters import Filter
from kinestream_schemas.recognitions import Kind
from kinestream_schemas.topics import RECOGNITIONS

router = APIRouter(tags=["Subscribing"])

RETRY_MS = 1000  # Browsers are told to reconnect this long after a connection breaks.


async def subscription_request(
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
) -> SubscriptionRequest:
    """`AccessMiddleware` has checked `token`. It is listed here so that it counts as a known parameter."""
    topics = tuple(all_topics()[name] for name in dict.fromkeys(topic))
    return SubscriptionRequest(topics, Filter.of(stream, kind, label), last_event_id or after, from_start)


class EventStream(Response):
    """Starlette's own streaming response is not used, because it would wait for ever on a subscriber that stalls."""

    media_type: Literal["text/event-stream"] = "text/event-stream"

    def __init__(self, fanout: Fanout, wanted: SubscriptionRequest, status_code: int = 200) -> None:
        self._fanout, self._request, self.status_code, self.background = fanout, wanted, status_code, None
        self.init_headers({"X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def send_events(subscription: Subscription) -> None:
            async for envelopes in subscription.envelopes():
                await write("".join(map(_as_sse, envelopes)))

        async def disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async with self._fanout.subscription(self._request) as subscription:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await until_one_ends(
                send_events(subscription), subscription.overflow(), disconnected(), self._fanout.closed()
            )
        await asyncio.wait([ending := asyncio.ensure_future(write("", more=False))], timeout=1)
        ending.cancel()


@router.get("/events", response_class=EventStream, responses={200: {"description": "An event for each record"}})
async def subscribe(
    request: Request, wanted: Annotated[SubscriptionRequest, Depends(subscription_request)]
) -> Response:
    """Server-sent events, from now on, each at most once. After a reconnect they resume where they left off.

    A recognition is an unnamed event. The records of other topics are named after their topic.
    """
    return EventStream(AppState.of(request).fanout, wanted)


def _as_sse(envelope: Envelope) -> str:
    if envelope.type == CURSOR:
        return f"retry: {RETRY_MS}\nid: {envelope.cursor}\n\n"
    name = "" if envelope.type == RECOGNITIONS.name else f"event: {envelope.type}\n"
    return f"{name}id: {envelope.cursor}\ndata: {envelope.json}\n\n"
