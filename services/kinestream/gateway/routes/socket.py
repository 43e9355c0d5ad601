"""The WebSocket route, on which a client publishes points and frames, and receives the records it subscribed to."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, WebSocket, WebSocketDisconnect
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from kinestream.errors import InputError, KinestreamError, error_context
from kinestream.gateway.app_state import AppState
from kinestream.gateway.middleware import READ_ONLY
from kinestream.gateway.routes.events import subscription_request
from kinestream.gateway.subscriptions import SlowSubscriberError, Subscription, SubscriptionRequest
from kinestream.records import ProducerRecord
from kinestream.tasks import forever, until_one_ends
from kinestream_schemas.frames import Frame

router = APIRouter()

MAX_QUEUED_MESSAGES = 32  # So many messages are read ahead while earlier ones are being written to the broker.
TRY_AGAIN_LATER = 1013  # The WebSocket close code for a subscriber that has fallen too far behind.


class InboundHeader(BaseModel):
    """The fields of a client's message that are meant for the gateway."""

    stream: str | None = None
    seq: int | str | None = None  # If this is given, the message is acknowledged with it.


class Inbound(NamedTuple):
    """A client's message as records to publish, or the reason why it was refused."""

    seq: int | str | None
    records: list[ProducerRecord]
    fault: str | None = None


@router.websocket("/ws")
async def connect(socket: WebSocket, wanted: Annotated[SubscriptionRequest, Depends(subscription_request)]) -> None:
    state = AppState.of(socket)
    async with state.fanout.subscription(wanted) as subscription:
        await socket.accept()
        await SocketHandler(socket, state, subscription).run()


class SocketHandler:
    """Serves one connection with three tasks, which receive messages, publish them in batches, and send events."""

    def __init__(self, socket: WebSocket, state: AppState, subscription: Subscription) -> None:
        self._socket, self._state, self._subscription = socket, state, subscription
        self._inbound: asyncio.Queue[Inbound] = asyncio.Queue(MAX_QUEUED_MESSAGES)

    async def run(self) -> None:
        try:
            await until_one_ends(self._receive(), self._publish(), self._send_events(), self._subscription.overflow())
        except SlowSubscriberError:
            with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
                await asyncio.wait_for(self._socket.close(TRY_AGAIN_LATER, "too slow; resume with ?after=CURSOR"), 1)
            raise

    async def _receive(self) -> None:
        """After a disconnect it waits for the queue to empty, so that a device's last messages are published too."""
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            while wait_s := self._state.rate_limiter.wait_s(self._socket):
                await asyncio.sleep(wait_s)
            await self._inbound.put(await self._parse(message.get("text"), message.get("bytes") or b""))
        await self._inbound.join()

    async def _parse(self, text: str | None, data: bytes) -> Inbound:
        """A text message is points. A binary one is an image, which may follow a line of JSON with its other fields."""
        if text is not None:
            header = data = text.encode()
        else:
            header, _, data = data.partition(b"\n") if data.startswith(b"{") else (b"{}", b"", data)
        fields, url_filter, ingest = InboundHeader(), self._subscription.request.filter, self._state.ingest
        try:
            with error_context("the message"):
                fields = fields if header.lstrip().startswith(b"[") else InboundHeader.model_validate_json(header)
                frame = Frame.model_validate(from_json(header) | {"image": data}) if text is None else None
            if not self._socket.state.may_write:
                raise InputError(READ_ONLY)
            if fields.stream is None and (len(url_filter.streams) != 1 or url_filter.patterns):
                raise InputError(
                    'the message needs a "stream", unless the socket\'s URL names exactly one, with no * or ?'
                )
            stream = min(url_filter.streams) if fields.stream is None else fields.stream
            return Inbound(fields.seq, await (ingest.frame(stream, frame) if frame else ingest.points(stream, data)))
        except KinestreamError as error:
            self._state.gateway_metrics.errors.inc()
            return Inbound(fields.seq, [], str(error))

    async def _publish(self) -> None:
        while True:
            batch = [await self._inbound.get(), *(self._inbound.get_nowait() for _ in range(self._inbound.qsize()))]
            failure = None
            try:
                if records := [record for inbound in batch for record in inbound.records]:
                    await self._state.send(records)
            except KinestreamError as error:
                failure = str(error)
            for seq, _, fault in batch:
                if fault or failure:
                    await self._answer({"type": "error", "seq": seq, "detail": fault or failure})
                elif seq is not None:
                    await self._answer({"type": "ack", "seq": seq})
                self._inbound.task_done()

    async def _send_events(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            async for envelopes in self._subscription.envelopes():
                for envelope in envelopes:
                    rest = "}" if envelope.json == "{}" else f",{envelope.json[1:]}"
                    await self._socket.send_text(f'{{"type":"{envelope.type}","cursor":"{envelope.cursor}"{rest}')
        await forever()  # `_receive` ends the connection, once what the client sent has been written.

    async def _answer(self, fields: dict[str, Any]) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # Starlette raises the latter if the socket has closed.
            await self._socket.send_text(to_json(fields).decode())
