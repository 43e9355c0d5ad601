"""The gateway as a web application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from kinestream.gateway.access import Access
from kinestream.gateway.guard import CONSOLE_FILES, Guard
from kinestream.gateway.problems import EXPLAINED, problem
from kinestream.gateway.queries import QueryCheck
from kinestream.gateway.routes import events, examples, facts, library, publishing, socket, streams
from kinestream.gateway.system import System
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


def make_app(system: System, access: Access, *answered_for: Monitored) -> ASGIApp:
    """Its status pages cover the gateway, and the services that this process is `answered_for`."""
    app = FastAPI(
        title="Kinestream", version=version("kinestream"), description=DESCRIPTION, docs_url=None, redoc_url=None
    )
    app.state.system = system
    errors = {"description": "What went wrong", "model": Problem}
    routers = [module.router for module in (publishing, events, socket, streams, examples, facts, library)]
    for router in routers:
        app.include_router(router, prefix=API_PREFIX, responses={"4XX": errors, "503": errors})
    for error in EXPLAINED:
        app.add_exception_handler(error, problem)

    async def status(request: Request) -> Response:
        return Response(*await status_page(request.scope["path"][1:], *answered_for, system))

    async def page(request: Request) -> Response:
        return FileResponse(CONSOLE / HTML_PAGES[request.scope["path"]])

    for path, endpoint in (dict.fromkeys(HTML_PAGES, page) | {f"/{name}": status for name in PAGES}).items():
        app.add_route(path, endpoint, include_in_schema=False)
    app.mount(CONSOLE_FILES, StaticFiles(directory=CONSOLE))

    checked = QueryCheck(app, API_PREFIX, (route for router in routers for route in router.routes))
    guarded = Guard(checked, access, system.rates, system.measures)
    if not access.origins:
        return guarded
    return CORSMiddleware(guarded, access.origins, ["*"], ["*"], allow_private_network=True)
