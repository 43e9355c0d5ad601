"""Makes a system's topics, and refuses those whose settings would lose data."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from pydantic import BaseModel

from kinestream.errors import BrokerError
from kinestream.registry import all_topics
from kinestream.transport.kafka.cluster import ANY_USE, Cluster
from kinestream.transport.kafka.internals import hidden_topics, set_topic_config
from kinestream.transport.kafka.topic_creation import TopicPlan, create_topics, warn_of_missing
from kinestream_schemas.limits import MAX_BATCH_BYTES, STREAM_EXPIRY_S
from kinestream_schemas.topics import ERASURE_CONFIG, LIBRARY, STATE_CONFIG, TRAJECTORIES, Topic

POLL_S = 0.05  # How often to look whether the topics that were just created have appeared.


class TopicLayout(NamedTuple):
    partitions: int
    replicas: int


async def ensure_topics(
    cluster: Cluster,
    state_topics: Mapping[str, str] | None = None,
    needed: Collection[Topic[BaseModel]] = all_topics().values(),
    operation: str = ANY_USE,
) -> dict[str, int]:
    """Returns the partition counts of the `needed` topics, the state topics, and the others that this user can see.

    If one that is needed is missing, it tries to create all that are missing, and passes over refusals for the rest.
    `state_topics` maps each to the topic whose partitions it must match. `operation` is what the caller will do with
    the topics, and is named in the error if an ACL is missing.
    """
    states = state_topics or {}
    required = {*(topic.under(cluster.prefix) for topic in needed), *states, *states.values()}
    async with cluster.admin() as admin:
        layouts = await existing_topics(admin)
        usual = layouts.get(TRAJECTORIES.under(cluster.prefix), TopicLayout(cluster.partitions, 0))
        plans = [
            TopicPlan(t.under(cluster.prefix), t.partitions or usual.partitions, t.config)
            for t in all_topics().values()
        ]
        plans += [
            TopicPlan(name, layouts.get(source, usual).partitions, STATE_CONFIG) for name, source in states.items()
        ]
        if required - layouts.keys():
            missing = {plan.name: plan for plan in plans if plan.name not in layouts}
            hidden = await hidden_topics(admin, missing)
            if forbidden := required & hidden:
                raise cluster.forbidden(operation, f"the topic {min(forbidden)}")
            creatable = [plan for name, plan in missing.items() if name not in hidden]
            refusals = await create_topics(admin, creatable, cluster.replicas or usual.replicas)
            if refused := required & refusals.keys():
                raise refusals[min(refused)]
            while missing.keys() - hidden - refusals.keys() - layouts.keys():
                await asyncio.sleep(POLL_S)
                layouts = await existing_topics(admin)

    counts = {plan.name: layouts[plan.name].partitions for plan in plans if plan.name in layouts}
    for name, source in states.items():
        if counts[name] != counts[source]:
            raise BrokerError(
                f"{name} has {counts[name]} partitions and {source} has {counts[source]}; they must match"
            )
    if (library := LIBRARY.under(cluster.prefix)) in required and (count := counts[library]) != 1:
        raise BrokerError(f"{library} has {count} partitions, and would lose what is taught; make it again with one")
    return counts


async def check_settings(cluster: Cluster, topics: Iterable[str]) -> None:
    """Raises if a topic's settings could lose data. A topic whose settings we may not see is passed over."""
    configs = {topic.under(cluster.prefix): topic.config for topic in all_topics().values()}
    async with cluster.admin() as admin:
        settings = await _visible_settings(admin, topics)
    for name, found in settings.items():
        if needs := " and ".join(_needed_changes(found, configs.get(name, STATE_CONFIG))):
            raise BrokerError(f"the topic {name} could lose data; set {needs}")


async def bound_compaction_lag(cluster: Cluster) -> None:
    """Gives an existing library topic the settings that make Kafka erase forgotten entries in a bounded time.

    Its other settings stay, and so does a bound that is already tighter. If it may not do this, it only warns.
    """
    topic = LIBRARY.under(cluster.prefix)
    async with cluster.admin() as admin:
        if topic not in await existing_topics(admin):
            return
        found = (await _visible_settings(admin, [topic])).get(topic, {})
        for setting, bound in ERASURE_CONFIG.items():
            if setting in found and int(found[setting]) <= int(bound):
                continue
            # A value that we cannot see may be tighter than ours, so it is not overwritten.
            if setting not in found or not await set_topic_config(admin, topic, setting, bound):
                warn_of_missing(topic, LIBRARY.config, setting)


async def delete_topics(cluster: Cluster) -> None:
    """Deletes every topic under the prefix, the library included. This is only for a scratch system."""
    async with cluster.admin() as admin:
        await admin.delete_topics([n for n in await existing_topics(admin) if n.startswith(f"{cluster.prefix}.")])


async def existing_topics(admin: AIOKafkaAdminClient) -> dict[str, TopicLayout]:
    """Lists every topic, because asking for one by name could create it with the broker's default settings."""
    topics = [(topic["topic"], topic["partitions"]) for topic in await admin.describe_topics()]
    return {name: TopicLayout(len(parts), len(parts[0]["replicas"])) for name, parts in topics if parts}


async def _visible_settings(admin: AIOKafkaAdminClient, topics: Iterable[str]) -> dict[str, dict[str, str]]:
    answers = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name) for name in topics])
    resources = (resource for answer in answers for resource in answer.resources)
    return {name: {key: value for key, value, *_ in entries} for code, _, _, name, entries in resources if not code}


def _needed_changes(found: Mapping[str, str], wanted: Mapping[str, str]) -> Iterator[str]:
    """Yields each change that a topic's settings need, in words."""
    if found.get("cleanup.policy", wanted["cleanup.policy"]) != wanted["cleanup.policy"]:
        yield f"cleanup.policy={wanted['cleanup.policy']} (not {found['cleanup.policy']})"
    if found.get("unclean.leader.election.enable") == "true":
        yield "unclean.leader.election.enable=false"
    if int(found.get("max.message.bytes", MAX_BATCH_BYTES)) < MAX_BATCH_BYTES:
        yield f"max.message.bytes to {MAX_BATCH_BYTES} or more"
    if (lag := "min.compaction.lag.ms") in wanted and int(found.get(lag, wanted[lag])) < 1000 * STREAM_EXPIRY_S:
        yield f"{lag}={wanted[lag]}"
