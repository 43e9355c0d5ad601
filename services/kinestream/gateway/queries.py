"""Refuses a query parameter that its route does not know. A mistyped filter would otherwise let everything through."""

from collections.abc import Iterable, Iterator

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from kinestream.errors import InputError
from kinestream.gateway.problems import problem

WEBSOCKET = "websocket"  # stands in for the method, which a WebSocket does not have


class QueryCheck:
    """This is middleware because a FastAPI dependency would slow down requests that have no query."""

    def __init__(self, app: ASGIApp, prefix: str, routes: Iterable[BaseRoute]) -> None:
        self._app, self._prefix = app, prefix
        self._routes = [
            (getattr(route, "methods", {WEBSOCKET}), route.path_regex, set(_parameters(route.dependant)))
            for route in routes
            if isinstance(route, APIRoute | APIWebSocketRoute)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"] and (fault := self._fault(request := HTTPConnection(scope))):
            await problem(request, InputError(fault))(scope, receive, send)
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
