"""A running system with its gateway, embedded or on Kafka, as fixtures."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from kinestream import Client, Engine
from kinestream.gateway.access import Access
from kinestream.gateway.server import serve_gateway
from kinestream.paths.samples import SHAPES
from kinestream.runtime.bus import Broker
from kinestream.runtime.embedded import Embedded
from kinestream.runtime.kafka.bus import KafkaBus
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.records import Outgoing
from kinestream.stage import Options
from kinestream_schemas.topics import TRAJECTORIES
from tests.support import commands
from tests.support.commands import PATIENCE_S, serving
from tests.support.drawings import lessons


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
        await self.bus.send([Outgoing(TRAJECTORIES, key, value) for value in values])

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


@pytest.fixture(scope="session")
def kafka_data(tmp_path_factory):
    return tmp_path_factory.mktemp("up")


@pytest.fixture(scope="session")
def kafka_url(broker, kafka_data):
    flags = "--data", kafka_data, "--broker", broker, "--prefix", "suite", "--partitions", 3
    with commands.started("up", *flags, "--port", 0) as process:
        yield json.loads(process.stdout.readline())["url"]


@pytest.fixture
async def blank(data):
    async with embedded_system(data) as system:
        yield system


@pytest.fixture
async def embedded(blank):
    return await prepared(blank)


@pytest.fixture
async def kafka(broker, kafka_data, kafka_url):
    async with Client(bus := KafkaBus(Cluster(broker, "suite"))) as client, http_client(kafka_url) as http:
        yield await prepared(System(bus, client, kafka_data, kafka_url, http))


async def prepared(system):
    library = await system.bus.library()
    if change := library.adding(library.lesson(*lesson)[1] for lesson in lessons(SHAPES)):
        await system.bus.apply(change)
    await system.caught_up()
    return system


@pytest.fixture(params=["embedded", "kafka"])
def system(request):
    """Knows the sample shapes. Leave its library as you found it."""
    return request.getfixturevalue(request.param)
