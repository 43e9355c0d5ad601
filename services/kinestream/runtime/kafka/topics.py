"""Makes a system's topics, and refuses those whose settings would lose data."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from kinestream.errors import BrokerError
from kinestream.runtime.kafka.cluster import Cluster
from kinestream_schemas.limits import MAX_RECORD_BYTES, STREAM_EXPIRY_S
from kinestream_schemas.topics import LIBRARY, STATE_CONFIG, TOPICS, TRAJECTORIES

USUAL_REPLICAS = 3  # or as many as there are brokers
POLL_S = 0.05


class Shape(NamedTuple):
    partitions: int
    replicas: int


async def ensure_topics(cluster: Cluster, state_topics: Mapping[str, str] | None = None) -> dict[str, int]:
    """Creates what is missing, and returns each topic's partition count.

    `state_topics` maps each to the topic whose partitions it must match.
    """
    async with cluster.admin() as admin:
        shapes = await existing_topics(admin)
        usual = shapes.get(TRAJECTORIES.under(cluster.prefix), Shape(cluster.partitions, 0))
        wanted = {t.under(cluster.prefix): (t.partitions or usual.partitions, t.config) for t in TOPICS.values()}
        for name, source in (state_topics or {}).items():
            wanted[name] = shapes.get(source, usual).partitions, STATE_CONFIG
        if missing := {name: wanted[name] for name in wanted.keys() - shapes.keys()}:
            await _create(admin, missing, cluster.replicas or usual.replicas)
        while wanted.keys() - shapes.keys():
            await asyncio.sleep(POLL_S)
            shapes = await existing_topics(admin)

    counts = {name: shapes[name].partitions for name in wanted}
    for name, source in (state_topics or {}).items():
        if counts[name] != counts[source]:
            raise BrokerError(
                f"{name} has {counts[name]} partitions and {source} has {counts[source]}; they must match"
            )
    if (count := counts[library := LIBRARY.under(cluster.prefix)]) != 1:
        raise BrokerError(f"{library} has {count} partitions, and would lose what is taught; make it again with one")
    return counts


async def check_settings(cluster: Cluster, topics: Iterable[str]) -> None:
    """Passes over a topic whose settings we are not allowed to see."""
    configs = {topic.under(cluster.prefix): topic.config for topic in TOPICS.values()}
    async with cluster.admin() as admin:
        answers = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name) for name in topics])
    for code, _, _, name, entries in (resource for answer in answers for resource in answer.resources):
        faults = () if code else _faults({key: value for key, value, *_ in entries}, configs.get(name, STATE_CONFIG))
        if needs := " and ".join(faults):
            raise BrokerError(f"the topic {name} could lose data; set {needs}")


async def delete_topics(cluster: Cluster) -> None:
    """Everything under the prefix, the library included. Only for a scratch system."""
    async with cluster.admin() as admin:
        await admin.delete_topics([n for n in await existing_topics(admin) if n.startswith(f"{cluster.prefix}.")])


async def existing_topics(admin: AIOKafkaAdminClient) -> dict[str, Shape]:
    """Asking for one by name could create it, with the broker's settings."""
    topics = [(topic["topic"], topic["partitions"]) for topic in await admin.describe_topics()]
    return {name: Shape(len(parts), len(parts[0]["replicas"])) for name, parts in topics if parts}


async def _create(
    admin: AIOKafkaAdminClient, topics: Mapping[str, tuple[int, Mapping[str, str]]], replicas: int
) -> None:
    replicas = replicas or min(len((await admin.describe_cluster())["brokers"]), USUAL_REPLICAS)
    # Otherwise a lone leader would acknowledge what no other broker has.
    quorum = {"min.insync.replicas": "2"} if replicas >= USUAL_REPLICAS else {}
    new = [NewTopic(name, count, replicas, topic_configs={**own, **quorum}) for name, (count, own) in topics.items()]
    for name, code, message in (await admin.create_topics(new)).topic_errors:
        if code and for_code(code) is not TopicAlreadyExistsError:
            settings = ", ".join(f"{key}={value}" for key, value in topics[name][1].items())
            raise BrokerError(
                f"cannot create the topic {name}: {(message or for_code(code).message).rstrip('.')}. "
                f"An administrator can make it, with partitions={topics[name][0]}, {settings}"
            )


def _faults(found: Mapping[str, str], wanted: Mapping[str, str]) -> Iterator[str]:
    if found.get("cleanup.policy", wanted["cleanup.policy"]) != wanted["cleanup.policy"]:
        yield f"cleanup.policy={wanted['cleanup.policy']} (not {found['cleanup.policy']})"
    if found.get("unclean.leader.election.enable") == "true":
        yield "unclean.leader.election.enable=false"
    if int(found.get("max.message.bytes", MAX_RECORD_BYTES)) < MAX_RECORD_BYTES:
        yield f"max.message.bytes to {MAX_RECORD_BYTES} or more"
    if (lag := "min.compaction.lag.ms") in wanted and int(found.get(lag, wanted[lag])) < 1000 * STREAM_EXPIRY_S:
        yield f"{lag}={wanted[lag]}"
