"""Tells which services are running from their consumer groups, for a gateway that did not start them itself."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from aiokafka.errors import GroupCoordinatorNotAvailableError
from prometheus_client import Metric

from kinestream.monitoring.status import Status
from kinestream.registry import SERVICES
from kinestream.transport.kafka.cluster import Cluster


class ConsumerGroupMonitor:
    """A `Monitored` in which a service is healthy and ready while its consumer group is stable."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def statuses(self) -> Mapping[str, Status]:
        groups = {service: f"{self._cluster.prefix}.{service}" for service in SERVICES}
        answers = []
        async with self._cluster.admin() as admin:
            for group in groups.values():
                with suppress(GroupCoordinatorNotAvailableError):  # A new cluster has no coordinator yet.
                    answers += await admin.describe_consumer_groups([group])
        active = {name for answer in answers for _, name, state, *_ in answer.groups if state == "Stable"}
        return {service: Status(group in active, group in active) for service, group in groups.items()}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        return {}
