"""One service in a process of its own, as `run` and `bridge` start it."""

import gc
import logging
import sys
from contextlib import aclosing
from typing import TYPE_CHECKING

from kinestream.cli.target import Target
from kinestream.monitoring.status_pages import serve_status
from kinestream.stage import Options
from kinestream.tasks import forever

if TYPE_CHECKING:
    from kinestream.connectors.bridge.fields import Fields
    from kinestream.connectors.bridge.service import Bridge
    from kinestream.gateway.access import Access
    from kinestream.runtime.kafka.service import KafkaService

log = logging.getLogger(__name__)


async def run_stage(service: str, place: Target, options: Options, host: str, port: int) -> None:
    from kinestream.runtime.kafka.service import KafkaService

    async with place.cluster() as cluster:
        await _serve(service, KafkaService(service, cluster, options), host, port)


async def run_gateway(place: Target, options: Options, access: "Access", port: int) -> None:
    from kinestream.gateway.server import serve_gateway
    from kinestream.transport.kafka.bus import KafkaBus
    from kinestream.transport.kafka.groups import Groups

    async with place.cluster() as cluster, aclosing(KafkaBus(cluster)) as bus:
        await cluster.wait_for_broker()
        async with serve_gateway(bus, Groups(cluster), access, port, options, owns_services=False) as url:
            await _stay("gateway", url)


async def run_bridge(place: Target, source: str, fields: "Fields", from_now: bool, host: str, port: int) -> None:
    from kinestream.connectors.bridge.service import Bridge

    async with place.cluster() as cluster:
        await _serve("bridge", Bridge(cluster, source, fields, from_now), host, port)


async def _serve(service: str, worker: "KafkaService | Bridge", host: str, port: int) -> None:
    async with serve_status(worker, host, port) as bound, worker.serving():
        await _stay(service, f"http://{host}:{bound}")


async def _stay(service: str, url: str) -> None:
    log.info("%s is ready; status at %s/readyz", service, url)
    logging.getLogger().setLevel(logging.ERROR)  # from here on, the Kafka client's troubles are news
    gc.set_threshold(50_000)  # a batch makes many short-lived objects and no cycles
    gc.freeze()
    sys.setswitchinterval(0.001)  # for so long at most, the thread that fetches waits for the one that works
    await forever()
