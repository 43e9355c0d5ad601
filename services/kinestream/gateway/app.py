"""Assembles the gateway's routes, status pages, console and middleware into one ASGI application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from kinestream.gateway.access import Access
from kinestream.gateway.app_state import AppState
from kinestream.gateway.middleware import CONSOLE_FILES, AccessMiddleware, QueryParameterMiddleware
from kinestream.gateway.problems import HANDLED_ERRORS, problem_response
from kinestream.gateway.routes import events, examples, facts, library, publishing, socket, streams
from kinestream.monitoring.status import Monitored
from kinestream.monitoring.status_pages import PAGES, status_page
from kinestream_schemas.gateway import Problem

CONSOLE = Path(__file__).with_name("console")
API_PREFIX = "/v1"
HTML_PAGES = {"/": "index.html", "/docs": "docs.html"}
DESCRIPTION = (
    "Publish points and frames, subscribe to events, and teach. If the gateway has a token, send it as "
    "`Authorization: Bearer TOKEN`. `/v1/ws` is a WebSocket that takes the parameters of `/v1/events` and also "
    "accepts points and frames."
)


def make_app(state: AppState, access: Access, *own_services: Monitored) -> ASGIApp:
    """The status pages cover the gateway itself and `own_services`, which are those that this process runs."""
    app = FastAPI(
        title="Kinestream", version=version("kinestream"), description=DESCRIPTION, docs_url=None, redoc_url=None
    )
    app.state.gateway = state
    errors = {"description": "What went wrong", "model": Problem}
    routers = [module.router for module in (publishing, events, socket, streams, examples, facts, library)]
    for router in routers:
        app.include_router(router, prefix=API_PREFIX, responses={"4XX": errors, "503": errors})
    for error in HANDLED_ERRORS:
        app.add_exception_handler(error, problem_response)

    async def status(request: Request) -> Response:
        return Response(*await status_page(request.scope["path"][1:], *own_services, state))

    async def page(request: Request) -> Response:
        return FileResponse(CONSOLE / HTML_PAGES[request.scope["path"]])

    for path, endpoint in (dict.fromkeys(HTML_PAGES, page) | {f"/{name}": status for name in PAGES}).items():
        app.add_route(path, endpoint, include_in_schema=False)
    app.mount(CONSOLE_FILES, StaticFiles(directory=CONSOLE))

    checked = QueryParameterMiddleware(app, API_PREFIX, (route for router in routers for route in router.routes))
    guarded = AccessMiddleware(checked, access, state.rate_limiter, state.gateway_metrics)
    if not access.origins:
        return guarded
    return CORSMiddleware(guarded, access.origins, ["*"], ["*"], allow_private_network=True)
