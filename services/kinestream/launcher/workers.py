"""Runs one service in this process until it is stopped, as `run` and `bridge` do.

Each function imports its own service, to keep the processes small: a stage does not load FastAPI, the gateway does
not load Faust, and the bridge loads neither.
"""

import gc
import logging
import sys
from contextlib import aclosing
from typing import TYPE_CHECKING

from kinestream.launcher.target import Target
from kinestream.monitoring.status_pages import serve_status
from kinestream.stage import Options
from kinestream.tasks import forever

if TYPE_CHECKING:
    from kinestream.connectors.bridge.fields import Fields
    from kinestream.connectors.bridge.service import Bridge
    from kinestream.gateway.access import Access
    from kinestream.runtime.kafka.service import KafkaService

GC_THRESHOLD = 50_000  # Collect garbage seldom, since a batch makes many short-lived objects and no cycles.
SWITCH_INTERVAL_S = 0.001  # The thread that fetches waits at most this long for the GIL while a stage is working.

log = logging.getLogger(__name__)


async def run_stage(service: str, target: Target, options: Options, host: str, port: int) -> None:
    from kinestream.runtime.kafka.service import KafkaService

    async with target.cluster() as cluster:
        await _serve_with_status(service, KafkaService(service, cluster, options), host, port)


async def run_gateway(target: Target, options: Options, access: "Access", port: int) -> None:
    from kinestream.gateway.server import serve_gateway
    from kinestream.transport.kafka.bus import KafkaBus
    from kinestream.transport.kafka.group_monitor import ConsumerGroupMonitor

    async with target.cluster() as cluster, aclosing(KafkaBus(cluster)) as bus:
        await cluster.wait_for_broker()
        async with serve_gateway(bus, ConsumerGroupMonitor(cluster), access, port, options, owns_services=False) as url:
            await _serve_forever("gateway", url)


async def run_bridge(target: Target, source: str, fields: "Fields", from_now: bool, host: str, port: int) -> None:
    from kinestream.connectors.bridge.service import Bridge

    async with target.cluster() as cluster:
        await _serve_with_status("bridge", Bridge(cluster, source, fields, from_now), host, port)


async def _serve_with_status(service: str, worker: "KafkaService | Bridge", host: str, port: int) -> None:
    async with serve_status(worker, host, port) as bound, worker.serving():
        await _serve_forever(service, f"http://{host}:{bound}")


async def _serve_forever(service: str, url: str) -> None:
    log.info("%s is ready; status at %s/readyz", service, url)
    logging.getLogger().setLevel(logging.ERROR)  # The Kafka client's errors no longer end in a message of ours.
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    await forever()
