"""ASGI middleware that refuses a request before it reaches its route."""

import asyncio
from collections.abc import Iterable, Iterator

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinestream.errors import InputError
from kinestream.gateway import limits
from kinestream.gateway.access import Access
from kinestream.gateway.problems import problem_response
from kinestream.gateway.rate_limiter import RateLimiter
from kinestream.monitoring.metrics import GatewayMetrics
from kinestream.monitoring.status_pages import PAGES

# These paths reveal none of the user's data. Every other path needs the token.
OPEN_PATHS = {"/", "/docs", "/openapi.json", *(f"/{page}" for page in PAGES)}
CONSOLE_FILES = "/console/"

READ_ONLY = "this token can only read"
SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
UNCACHED = (b"cache-control", b"no-store")  # For answers that may hold the user's data.
REVALIDATED = (b"cache-control", b"no-cache")  # For the console's files, so that an upgrade shows at once.
WEBSOCKET = "websocket"  # This stands in for the HTTP method, which a WebSocket does not have.


class AccessMiddleware:
    """Checks each request's host, origin, rate, token and size, and adds the security headers to its response."""

    def __init__(self, app: ASGIApp, access: Access, rate_limiter: RateLimiter, metrics: GatewayMetrics) -> None:
        self._app, self._access, self._rate_limiter, self._metrics = app, access, rate_limiter, metrics
        self._pending_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        is_open = scope["path"] in OPEN_PATHS or scope["path"].startswith(CONSOLE_FILES)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SECURITY_HEADERS, REVALIDATED if is_open else UNCACHED]
            await send(message)

        try:
            self._access.check_host(request)
            if not is_open:
                self._admit(request)
        except HTTPException as refusal:
            self._metrics.turned_away.inc()
            await problem_response(request, refusal)(scope, receive, send_with_headers)
            return
        if scope.get("method") == "POST":
            await self._with_bounded_body(request, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _admit(self, request: HTTPConnection) -> None:
        self._access.check_origin(request)
        if self._rate_limiter.wait_s(request):
            per_s = self._rate_limiter.per_s
            text = f"an address may call {per_s:,} times a second; send points in columns, or see --rate"
            raise HTTPException(429, text, {"Retry-After": "1"})
        request.state.may_write = self._access.may_write(request)
        if not request.state.may_write and request.scope.get("method", "GET") not in ("GET", "HEAD"):
            raise HTTPException(403, READ_ONLY)

    async def _with_bounded_body(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        limit, received = _body_limit(request.scope["path"]), 0

        def check(size: int) -> None:
            if size > limit:
                raise HTTPException(413, f"this body may have up to {limit:,} bytes; send it in parts")
            if self._pending_bytes > limits.MAX_PENDING_BYTES:
                raise HTTPException(503, "too much is waiting to be written; try again", {"Retry-After": "1"})

        async def receive_bounded() -> Message:
            nonlocal received
            check(int(request.headers.get("content-length", 0)))
            try:
                async with asyncio.timeout(limits.READ_TIMEOUT_S):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"nothing of the body came for {limits.READ_TIMEOUT_S:.0f} s") from None
            received += (size := len(message.get("body", b"")))
            self._pending_bytes += size
            check(received)
            return message

        try:
            await self._app(request.scope, receive_bounded, send)
        finally:
            self._pending_bytes -= received


def _body_limit(path: str) -> int:
    if path.endswith("/points"):
        return limits.MAX_POINTS_BYTES
    return limits.MAX_IMPORT_BYTES if path == "/v1/library" else limits.MAX_BODY_BYTES


class QueryParameterMiddleware:
    """Refuses a query parameter that its route does not know, since a mistyped filter would let everything through.

    This is middleware because a FastAPI dependency would slow down requests that have no query.
    """

    def __init__(self, app: ASGIApp, prefix: str, routes: Iterable[BaseRoute]) -> None:
        self._app, self._prefix = app, prefix
        self._routes = [
            (getattr(route, "methods", {WEBSOCKET}), route.path_regex, set(_parameters(route.dependant)))
            for route in routes
            if isinstance(route, APIRoute | APIWebSocketRoute)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"] and (fault := self._fault(request := HTTPConnection(scope))):
            await problem_response(request, InputError(fault))(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _fault(self, request: HTTPConnection) -> str | None:
        path, method = request.scope["path"], request.scope.get("method", WEBSOCKET).replace("HEAD", "GET")
        for methods, pattern, known in self._routes if path.startswith(self._prefix) else ():
            if method in methods and pattern.match(path.removeprefix(self._prefix)):
                if not (unknown := request.query_params.keys() - known):
                    return None
                takes = ", ".join(sorted(known)) or "none"
                return f"this route has no query parameter {min(unknown)[:40]!r}; it takes {takes}"
        return None


def _parameters(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _parameters(dependency)
