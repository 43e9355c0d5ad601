"""Serves `/healthz`, `/readyz` and `/metrics`, which are the same for every kind of process."""

import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest

from kinestream.errors import InputError
from kinestream.monitoring.metrics import status_metrics
from kinestream.monitoring.status import Monitored, Status

PAGES = ("healthz", "readyz", "metrics")


class Page(NamedTuple):
    body: bytes
    status: int
    headers: dict[str, str]


class MergedMetrics:
    """A Prometheus collector that joins several services' metrics, and labels each sample with its service."""

    def __init__(self, by_service: Mapping[str, Iterable[Metric]]) -> None:
        self._by_service = by_service

    def collect(self) -> Iterable[Metric]:
        merged: dict[str, Metric] = {}
        for service, families in self._by_service.items():
            for family in families:
                into = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                into.samples += [
                    sample._replace(labels={**sample.labels, "service": service})
                    for sample in family.samples
                    if not sample.name.endswith("_created")
                ]
        return merged.values()


async def status_page(name: str, *monitored: Monitored) -> Page:
    """Renders one of the `PAGES`."""
    statuses = {service: status for part in monitored for service, status in (await part.statuses()).items()}
    if name == "metrics":
        own = {service: found for part in monitored for service, found in (await part.metrics()).items()}
        metrics = {service: _with_status(own.get(service, ()), status) for service, status in statuses.items()}
        return Page(generate_latest(MergedMetrics(metrics)), 200, {"Content-Type": CONTENT_TYPE_LATEST})
    passes = all(status.healthy if name == "healthz" else status.ready for status in statuses.values())
    return Page(orjson.dumps(statuses), 200 if passes else 503, {"Content-Type": "application/json"})


def _with_status(families: Iterable[Metric], status: Status) -> Iterable[Metric]:
    """Adds the health and readiness gauges, in place of any that a supervised service reported itself.

    Only its supervisor can say that a service does not answer.
    """
    return {family.name: family for family in (*families, *status_metrics(status))}.values()


def open_server_socket(host: str, port: int) -> socket.socket:
    """Opens a listening socket. Port 0 asks for any free port."""
    try:
        server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port} ({reason}); choose another --port") from error
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets this only on its own sockets.
    return server


@asynccontextmanager
async def serve_status(monitored: Monitored, host: str, port: int) -> AsyncIterator[int]:
    """Serves the pages for as long as the block lasts, and yields the port."""

    async def answer(request: web.Request) -> web.Response:
        page = await status_page(request.path[1:], monitored)
        return web.Response(body=page.body, status=page.status, headers=page.headers)

    app = web.Application()
    app.add_routes([web.get(f"/{name}", answer) for name in PAGES])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.SockSite(runner, open_server_socket(host, port)).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
