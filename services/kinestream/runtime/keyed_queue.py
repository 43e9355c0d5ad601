"""A lock for each key. With it the embedded runtime lets streams take turns, while each stream stays in order."""

import asyncio
from collections.abc import AsyncIterator, KeysView
from contextlib import asynccontextmanager


class KeyedQueue:
    """Work that shares a key is done in the order in which it arrived. Other work does not wait for it."""

    def __init__(self) -> None:
        self._last: dict[bytes | None, asyncio.Event] = {}  # For each key, set when its latest work is done.

    @property
    def busy_keys(self) -> KeysView[bytes | None]:
        return self._last.keys()

    @asynccontextmanager
    async def turn(self, keys: set[bytes | None]) -> AsyncIterator[None]:
        """Takes its place in the queue at once, before it waits for anything."""
        earlier, done = {self._last[key] for key in keys if key in self._last}, asyncio.Event()
        self._last |= dict.fromkeys(keys, done)
        try:
            for event in earlier:
                await event.wait()
            yield
        finally:
            done.set()
            for key in keys:
                if self._last.get(key) is done:
                    del self._last[key]
