"""`/healthz`, `/readyz` and `/metrics`, the same for every kind of process."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest

from kinestream.errors import InputError
from kinestream.runtime.status import Monitored, Status


class Merged:
    """Several services' metrics as one page, each sample labelled with its service."""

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


@asynccontextmanager
async def serve_status(monitored: Monitored, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port, which is a free one if 0 was asked for."""

    def probe(passes: Callable[[Status], bool]) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def answer(_: web.Request) -> web.Response:
            statuses = await monitored.statuses()
            body = {service: asdict(status) for service, status in statuses.items()}
            return web.json_response(body, status=200 if all(map(passes, statuses.values())) else 503)

        return answer

    async def metrics(_: web.Request) -> web.Response:
        page = generate_latest(Merged(await monitored.metrics()))
        return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.router.add_get("/healthz", probe(lambda status: status.healthy))
    app.router.add_get("/readyz", probe(lambda status: status.ready))
    app.router.add_get("/metrics", metrics)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port} ({error.strerror}); choose another --port") from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
