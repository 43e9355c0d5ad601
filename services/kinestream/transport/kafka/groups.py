"""The services of a system as its broker sees them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from aiokafka.errors import GroupCoordinatorNotAvailableError
from prometheus_client import Metric

from kinestream.monitoring.status import Status
from kinestream.registry import SERVICES
from kinestream.transport.kafka.cluster import Cluster


class Groups:
    """A service counts as well while its consumer group has members at work."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def statuses(self) -> Mapping[str, Status]:
        groups = {service: f"{self._cluster.prefix}.{service}" for service in SERVICES}
        answers = []
        async with self._cluster.admin() as admin:
            for group in groups.values():
                with suppress(GroupCoordinatorNotAvailableError):  # as on a cluster that has had no group yet
                    answers += await admin.describe_consumer_groups([group])
        active = {name for answer in answers for _, name, state, *_ in answer.groups if state == "Stable"}
        return {service: Status(group in active, group in active) for service, group in groups.items()}

    async def metrics(self) -> Mapping[str, Iterable[Metric]]:
        return {}
