"""Limits on a request's head, which is read before anybody's token is. uvicorn's fast parser has none."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from kinestream.gateway import limits


class Connection(HttpToolsProtocol):
    _head_bytes: int | None = None  # while a head is unfinished
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            self._start_clock()
            if self._head_bytes > limits.MAX_HEAD_BYTES:
                self.send_400_response(f"a request's URL and headers may have up to {limits.MAX_HEAD_BYTES:,} bytes")

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_clock()
        super().on_headers_complete()

    def _start_clock(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(limits.PAUSE_S, self.transport.close)

    def _stop_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
