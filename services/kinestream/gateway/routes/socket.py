"""One WebSocket, on which points and frames come in and records go out."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, WebSocket, WebSocketDisconnect
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from kinestream.errors import InputError, KinestreamError, error_context
from kinestream.gateway.guard import READ_ONLY
from kinestream.gateway.routes.events import wanted
from kinestream.gateway.subscriptions import Subscription, TooSlow, Wanted
from kinestream.gateway.system import System
from kinestream.records import ProducerRecord
from kinestream.tasks import forever, until_one_ends
from kinestream_schemas.frames import Frame

router = APIRouter()

PIPELINE = 32  # messages that are read while earlier ones are being written
TRY_AGAIN_LATER = 1013


class Envelope(BaseModel):
    stream: str | None = None
    seq: int | str | None = None  # asks for an acknowledgement


class Received(NamedTuple):
    seq: int | str | None
    records: list[ProducerRecord]
    fault: str | None = None


@router.websocket("/ws")
async def connect(socket: WebSocket, wanted: Annotated[Wanted, Depends(wanted)]) -> None:
    system = System.of(socket)
    async with system.feed.subscription(wanted) as subscription:
        await socket.accept()
        await Session(socket, system, subscription).run()


class Session:
    def __init__(self, socket: WebSocket, system: System, subscription: Subscription) -> None:
        self._socket, self._system, self._subscription = socket, system, subscription
        self._received: asyncio.Queue[Received] = asyncio.Queue(PIPELINE)

    async def run(self) -> None:
        try:
            await until_one_ends(self._read(), self._write(), self._pump(), self._subscription.overflow())
        except TooSlow:
            with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
                await asyncio.wait_for(self._socket.close(TRY_AGAIN_LATER, "too slow; resume with ?after=CURSOR"), 1)
            raise

    async def _read(self) -> None:
        """What a device sent just before it hung up is written too."""
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            while wait_s := self._system.rates.wait_s(self._socket):
                await asyncio.sleep(wait_s)
            await self._received.put(await self._take(message.get("text"), message.get("bytes") or b""))
        await self._received.join()

    async def _take(self, text: str | None, data: bytes) -> Received:
        """Text is points. Bytes are a frame, after a line of JSON if it has anything to say."""
        if text is not None:
            header = data = text.encode()
        else:
            header, _, data = data.partition(b"\n") if data.startswith(b"{") else (b"{}", b"", data)
        envelope, named, intake = Envelope(), self._subscription.wanted.filter, self._system.intake
        try:
            with error_context("the message"):
                envelope = envelope if header.lstrip().startswith(b"[") else Envelope.model_validate_json(header)
                frame = Frame.model_validate(from_json(header) | {"image": data}) if text is None else None
            if not self._socket.state.may_write:
                raise InputError(READ_ONLY)
            if envelope.stream is None and (len(named.streams) != 1 or named.patterns):
                raise InputError(
                    'the message needs a "stream", unless the socket\'s URL names exactly one, with no * or ?'
                )
            stream = min(named.streams) if envelope.stream is None else envelope.stream
            return Received(envelope.seq, await (intake.frame(stream, frame) if frame else intake.points(stream, data)))
        except KinestreamError as error:
            self._system.measures.errors.inc()
            return Received(envelope.seq, [], str(error))

    async def _write(self) -> None:
        while True:
            batch = [await self._received.get(), *(self._received.get_nowait() for _ in range(self._received.qsize()))]
            failure = None
            try:
                if records := [record for received in batch for record in received.records]:
                    await self._system.send(records)
            except KinestreamError as error:
                failure = str(error)
            for seq, _, fault in batch:
                if fault or failure:
                    await self._answer({"type": "error", "seq": seq, "detail": fault or failure})
                elif seq is not None:
                    await self._answer({"type": "ack", "seq": seq})
                self._received.task_done()

    async def _pump(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            async for notes in self._subscription.notes():
                for note in notes:
                    rest = "}" if note.json == "{}" else f",{note.json[1:]}"
                    await self._socket.send_text(f'{{"type":"{note.type}","cursor":"{note.cursor}"{rest}')
        await forever()  # the reader ends the session

    async def _answer(self, fields: dict[str, Any]) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # Starlette's word for a socket that has closed
            await self._socket.send_text(to_json(fields).decode())
