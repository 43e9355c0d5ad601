"""Configures Faust. We use only its agents, timers, partition assignment and consumer thread."""

import logging

import faust
from faust.app.base import BootStrategy

from kinestream.runtime.kafka.faust_consumer import BatchScheduler, Transport
from kinestream.transport.kafka.cluster import Cluster

# Our subclasses of Faust's classes log under our modules' names, and would announce every start and stop.
for _module in (__name__, Transport.__module__):
    logging.getLogger(_module).setLevel(logging.ERROR)


class _Boot(BootStrategy):
    enable_kafka_producer = False  # Faust's producer logs a failed send and carries on, which would lose records.


class App(faust.App):
    """A Faust app with no transactions, no web server and no tables. Tables run ahead of the offsets after a crash."""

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
        """Does nothing, because Faust would make folders for its tables in the working directory."""
