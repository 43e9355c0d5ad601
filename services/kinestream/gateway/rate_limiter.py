"""Limits each client address's rate of requests. Behind a trusted proxy, uvicorn supplies the client's own address."""

import time
from collections.abc import Callable

from cachetools import LRUCache
from starlette.requests import HTTPConnection

REMEMBERED_ADDRESSES = 10_000  # This bounds memory. An address that is forgotten starts with a full allowance.
BURST_S = 1.0  # A client may use this many seconds' worth of calls at once.


class RateLimiter:
    """The generic cell rate algorithm. It allows `per_s` calls a second, and bursts of one second's worth."""

    def __init__(self, per_s: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_s, self._clock = per_s, clock
        # The algorithm's "theoretical arrival time" for each address.
        self._paid_until: LRUCache[str, float] = LRUCache(REMEMBERED_ADDRESSES)

    def wait_s(self, request: HTTPConnection) -> float:
        """Returns how long the client must wait. If that is 0, the call is allowed and is counted."""
        address, now = request.client.host if request.client else "", self._clock()
        paid_until = max(self._paid_until.get(address, now), now) + 1 / self.per_s
        if (wait_s := paid_until - now - BURST_S) > 1e-6:
            return wait_s
        self._paid_until[address] = paid_until
        return 0.0
