"""Serves the gateway on a port, inside the caller's event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from ipaddress import ip_address

import uvicorn

from kinestream.gateway import limits
from kinestream.gateway.access import Access
from kinestream.gateway.app import make_app
from kinestream.gateway.app_state import AppState
from kinestream.gateway.http_protocol import HeadLimitingProtocol
from kinestream.monitoring.status import Monitored
from kinestream.monitoring.status_pages import open_server_socket
from kinestream.stage import Options
from kinestream.transport.bus import Broker

DRAIN_S = 5  # When the gateway stops, requests under way have this long to finish.
KEEP_ALIVE_S = 75  # This is longer than clients keep an idle connection, so none is closed just as it is reused.


class Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leaves signals alone, because the command installs its own handlers."""
        return nullcontext()


@asynccontextmanager
async def serve_gateway(
    broker: Broker, services: Monitored, access: Access, port: int, options: Options, owns_services: bool = True
) -> AsyncIterator[str]:
    """Yields the URL at which this machine can reach the gateway. Requests under way are answered before it stops."""
    state = AppState(broker, services, options, access.rate)
    config = uvicorn.Config(
        make_app(state, access, *([services] if owns_services else [])),
        lifespan="off",
        log_config=None,
        access_log=False,  # A token may be in a query.
        server_header=False,
        forwarded_allow_ips=list(access.proxies),
        http=HeadLimitingProtocol,
        ws="websockets-sansio",
        ws_max_size=limits.MAX_BODY_BYTES,
        ws_per_message_deflate=False,
        limit_concurrency=limits.MAX_CONNECTIONS,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=DRAIN_S,
    )
    with open_server_socket(access.host, port) as socket:
        host, port = socket.getsockname()[:2]
        address = ip_address(host)
        host = {4: "127.0.0.1", 6: "::1"}[address.version] if address.is_unspecified else host
        async with state.connected():
            server = Server(config)
            serving = asyncio.create_task(server.serve([socket]))
            try:
                yield f"http://{f'[{host}]' if address.version == 6 else host}:{port}"
            finally:
                state.fanout.close()
                server.should_exit = True
                await serving
