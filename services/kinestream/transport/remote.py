"""The `Bus` for a system behind a gateway. It publishes over HTTP and subscribes over a WebSocket."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import aiohttp
import orjson
from pydantic import BaseModel
from yarl import URL

from kinestream.errors import BrokerError, InputError, KinestreamError, error_context
from kinestream.library.entries import key_of
from kinestream.library.exports import load_export
from kinestream.library.library import Change, Library
from kinestream.recordings import BY_TOPIC
from kinestream.records import PlainRecord, ProducerRecord, Record
from kinestream.transport.bus import Delivery, Listener
from kinestream_schemas.frames import Frame
from kinestream_schemas.gateway import LibraryChange, Problem, Taught, TeachRequest
from kinestream_schemas.library import LIBRARY_FORMAT, Export
from kinestream_schemas.topics import Topic

# There is no limit on the total, since a large library may take long to transfer.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=120)
RETRY_S = 0.5  # How long to wait after being rate limited, or before connecting again.
HEARTBEAT_S = 20.0  # Pings reveal a dead connection, and keep a proxy from closing an idle one.

log = logging.getLogger(__name__)


class GatewayBus:
    def __init__(self, url: str, token: str | None = None) -> None:
        with error_context("--url"):
            self._url = URL(url if "://" in url else f"http://{url}")
        if self._url.scheme not in ("http", "https") or not self._url.host or "@" in url or self._url.query:
            raise InputError("--url takes the gateway's address, as in http://localhost:8080, and --token its token")
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("a token is made of ASCII letters, digits and marks")
        headers = {"Authorization": f"Bearer {token}"} if token else None
        self._session = aiohttp.ClientSession(headers=headers, timeout=TIMEOUT)

    @property
    def where(self) -> str:
        return f"the gateway at {self._url}"

    async def send(self, records: Sequence[ProducerRecord]) -> None:
        for topic, key, value, headers in records:
            route = f"streams/{quote(key or b'', safe='')}/{BY_TOPIC[topic].route}"
            await self._call("POST", route, value, {name: text.decode() for name, text in headers})

    async def listen(self, topic: Topic[BaseModel], group: str | None = None, from_start: bool = False) -> Listener:
        if group:
            raise InputError("a gateway has no groups; give --broker")
        # A refused WebSocket would not say why, and this does.
        await self._call("GET", "streams", query={"limit": "1"})
        listener = RemoteListener(self._session, self._route("ws", {"topic": topic.name}), topic, from_start)
        try:
            await listener.connect()
        except aiohttp.ClientError as error:
            raise BrokerError(f"cannot open a WebSocket to {self.where}") from error
        return listener

    async def library(self, needed: str | None = None) -> Library:
        export = await self._call("GET", "library", query={"kind": needed} if needed else None)
        with error_context(f"{self._url} is not a Kinestream gateway"):
            return Library({key_of(entry): entry for entry in load_export(export, self.where, Export).entries})

    async def apply(self, change: Change) -> None:
        body = LibraryChange(format=LIBRARY_FORMAT, entries=list(change.put.values()), remove=list(change.remove))
        await self._call("POST", "library", body.model_dump_json(exclude_none=True).encode())

    async def teach(self, request: TeachRequest) -> Taught:
        return Taught.model_validate_json(await self._call("POST", "examples", request.model_dump_json().encode()))

    async def aclose(self) -> None:
        await self._session.close()

    def _route(self, route: str, query: dict[str, str] | None) -> URL:
        return URL(f"{str(self._url).rstrip('/')}/v1/{route}", encoded=True).with_query(query)

    async def _call(self, method: str, route: str, body: bytes | None = None, query: Any = None) -> bytes:
        while True:
            try:
                async with self._session.request(method, self._route(route, query), data=body) as response:
                    answer = await response.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                raise BrokerError(f"cannot reach {self.where}; is it running?") from error
            if response.ok:
                return answer
            if response.status != 429:
                with suppress(ValueError):
                    advice = "; see --token" if response.status == 401 else ""
                    raise KinestreamError(f"{self.where} says: {Problem.model_validate_json(answer).detail}{advice}")
                raise BrokerError(f"{self._url} answered {response.status}; is it a Kinestream gateway?")
            await asyncio.sleep(RETRY_S)


class RemoteListener:
    """Resumes where it left off when the gateway cuts it off, or goes away and comes back."""

    may_repeat = False  # The gateway drops repeats, and an embedded system that restarts uses the same ids again.

    def __init__(self, session: aiohttp.ClientSession, url: URL, topic: Topic[BaseModel], from_start: bool) -> None:
        self._session, self._url, self._topic = session, url, topic
        self._start = {"from_start": str(from_start)}
        self._socket: aiohttp.ClientWebSocketResponse

    async def connect(self) -> None:
        self._socket = await self._session.ws_connect(self._url.update_query(self._start), heartbeat=HEARTBEAT_S)
        await self._next()

    async def receive(self) -> Delivery:
        while True:
            if (message := await self._next()) is None:
                await self._reconnect()
            elif (fields := orjson.loads(message))["type"] == self._topic.name:
                key = fields.get("stream", "").encode()
                if self._topic.carries_images:
                    frame = Frame.model_validate_json(message)
                    return Delivery(PlainRecord(0, 0, key, frame.image, frame.headers()), is_history=False)
                return Delivery(PlainRecord(0, 0, key, message.encode(), ()), is_history=False)
            elif "detail" in fields:
                log.warning("%s", fields["detail"])

    async def claim(self, record: Record) -> bool:
        return True

    async def aclose(self) -> None:
        await self._socket.close()

    async def _next(self) -> str | None:
        """The next message, or None once the socket has closed. Its cursor is kept, to resume from."""
        message = await self._socket.receive()
        if message.type is not aiohttp.WSMsgType.TEXT:
            return None
        self._start = {"after": orjson.loads(message.data)["cursor"]}
        return str(message.data)

    async def _reconnect(self) -> None:
        while True:
            try:
                await self.aclose()
                return await self.connect()
            except (aiohttp.ClientError, TimeoutError) as error:
                if isinstance(error, aiohttp.WSServerHandshakeError) and error.status in (401, 403):
                    raise BrokerError("the gateway no longer lets this token in") from error
                log.warning("the gateway is away; waiting for it")
                await asyncio.sleep(RETRY_S)
