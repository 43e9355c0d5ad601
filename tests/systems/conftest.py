import json

import pytest

from kinestream import Client
from kinestream.paths.samples import SHAPES
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from tests.support import commands
from tests.support.drawings import lessons
from tests.support.systems import System, embedded_system, http_client


@pytest.fixture(scope="package")
def kafka_data(tmp_path_factory):
    return tmp_path_factory.mktemp("up")


@pytest.fixture(scope="package")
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
    if change := library.plan_add(library.make_example(*labelled)[1] for labelled in lessons(SHAPES)):
        await system.bus.apply(change)
    await system.caught_up()
    return system


@pytest.fixture(params=["embedded", "kafka"])
def system(request):
    """Knows the sample shapes. Leave its library as you found it."""
    return request.getfixturevalue(request.param)
