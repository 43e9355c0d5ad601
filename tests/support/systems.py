"""A running system with its gateway, embedded or on Kafka."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from kinestream import Client, Engine
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.records import ProducerRecord
from kinestream.runtime.embedded import Embedded
from kinestream.stage import Options
from kinestream.transport.bus import Broker
from kinestream_schemas.topics import TRAJECTORIES
from tests.support.commands import PATIENCE_S, serving


@dataclass
class System:
    bus: Broker
    client: Client
    data: Path
    url: str
    http: httpx.AsyncClient

    async def caught_up(self):
        await serving(self.url, (await self.client.library()).version)

    async def expected(self, stream, path):
        return Engine(await self.client.library()).recognize(path.replace(stream=stream))

    async def send(self, key, *values):
        await self.bus.send([ProducerRecord(TRAJECTORIES, key, value) for value in values])

    async def call(self, method, route, status=200, **options):
        response = await self.http.request(method, f"/v1/{route}", **options)
        assert response.status_code == status, response.text
        return response.json()

    def socket_url(self, query=""):
        return f"{self.url.replace('http', 'ws')}/v1/ws?{query}"


def http_client(url, **options):
    return httpx.AsyncClient(base_url=url, timeout=PATIENCE_S, trust_env=False, verify=False, **options)


@asynccontextmanager
async def embedded_system(folder, **access):
    """With nothing taught."""
    bus = Embedded(folder, Options(models=folder / "models"))
    async with (
        serve_gateway(bus, bus, Access(**access), 0, Options()) as url,
        bus.serving(),
        Client(bus) as client,
        http_client(url) as http,
    ):
        yield System(bus, client, folder, url, http)
