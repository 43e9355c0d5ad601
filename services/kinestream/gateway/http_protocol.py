"""Limits the size of a request's head (its URL and headers), and the time that a client may take to send it.

The head is read before any token is checked, and uvicorn's httptools protocol puts no limit on it.
"""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from kinestream.gateway import limits


class HeadLimitingProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None  # It is None unless a head is being received.
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            self._start_deadline()
            if self._head_bytes > limits.MAX_HEAD_BYTES:
                self.send_400_response(f"a request's URL and headers may have up to {limits.MAX_HEAD_BYTES:,} bytes")

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._cancel_deadline()
        super().on_headers_complete()

    def _start_deadline(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(limits.READ_TIMEOUT_S, self.transport.close)

    def _cancel_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
