"""Faust, set up to do only what it does safely: agents, timers, assignment and the consumer thread."""

import logging

import faust
from faust.app.base import BootStrategy

from kinestream.runtime.kafka.faust_consumer import BatchScheduler, Transport
from kinestream.transport.kafka.cluster import Cluster

# A subclass of Faust's logs under its own module's name, and announces every start and stop.
for _module in (__name__, Transport.__module__):
    logging.getLogger(_module).setLevel(logging.ERROR)


class _Boot(BootStrategy):
    enable_kafka_producer = False  # it logs a failed send and carries on; the outbox does not


class App(faust.App):
    """No tables, which run ahead of the offsets after a crash. No transactions, and no web server."""

    BootStrategy = _Boot

    def __init__(self, group: str, cluster: Cluster, linger_s: float) -> None:
        super().__init__(
            group,
            broker=[f"kafka://{server}" for server in cluster.servers],
            ConsumerScheduler=BatchScheduler,
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            stream_buffer_maxsize=16,
            stream_recovery_delay=0,
            stream_wait_empty=False,
        )
        self.transport = transport = Transport(self.conf.broker_consumer, self)
        transport.cluster, transport.linger_s = cluster, linger_s

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables in the working directory."""
