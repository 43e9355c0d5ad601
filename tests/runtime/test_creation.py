"""Topics on a managed cluster, whose policy refuses some settings."""

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import PolicyViolationError

from kinestream import KinestreamError
from kinestream.transport.kafka import topics
from kinestream.transport.kafka.topics import check_settings, ensure_topics, existing_topics
from tests.support.commands import until

SET_ON_THE_TOPIC = 1  # the source of a setting, as Kafka describes it


@pytest.fixture
def refuse(monkeypatch):
    """Gives the real broker a policy against topics that have any of these settings."""
    create, refused = AIOKafkaAdminClient.create_topics, set()

    async def under_policy(admin, new, **options):
        against = [topic for topic in new if refused & topic.topic_configs.keys()]
        answer = await create(admin, [topic for topic in new if topic not in against], **options)
        answer.topic_errors += [(topic.name, PolicyViolationError.errno, "Not on this plan.") for topic in against]
        return answer

    monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", under_policy)
    return lambda *settings: refused.update(settings)


async def own_settings(cluster, topic):
    async with cluster.admin() as admin:
        (answer,) = await admin.describe_configs(
            [ConfigResource(ConfigResourceType.TOPIC, f"{cluster.prefix}.{topic}")]
        )
    return {name: value for name, value, _, source, *_ in answer.resources[0][4] if source == SET_ON_THE_TOPIC}


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name.startswith("kinestream")]


async def test_settings_that_safety_does_not_need_are_done_without(cluster, refuse, caplog):
    refuse("flush.messages", "segment.ms", "unclean.leader.election.enable")
    await check_settings(
        cluster, await ensure_topics(cluster, {f"{cluster.prefix}.state.labeler": f"{cluster.prefix}.trajectories"})
    )
    assert await own_settings(cluster, "library") == {
        "cleanup.policy": "compact",
        "max.compaction.lag.ms": "21600000",
        "max.message.bytes": "1048588",
    }
    (warning,) = warnings(caplog)
    assert f"segment.ms=300000 on {cluster.prefix}.frames" in warning


async def test_a_setting_that_safety_needs_is_not_done_without(cluster, refuse):
    refuse("min.compaction.lag.ms")
    with pytest.raises(KinestreamError, match=r"state\.labeler: Not on this plan\. An administrator can"):
        await ensure_topics(cluster, {f"{cluster.prefix}.state.labeler": f"{cluster.prefix}.trajectories"})


async def test_an_older_library_topic_gets_a_bound_on_compaction_and_keeps_its_other_settings(cluster, caplog):
    older = {"cleanup.policy": "compact", "flush.messages": "1", "segment.ms": "5000"}
    async with cluster.admin() as admin:
        await admin.create_topics([NewTopic(f"{cluster.prefix}.library", 1, 1, topic_configs=older)])

        async def is_there():
            return f"{cluster.prefix}.library" in await existing_topics(admin)

        await until(is_there)
    await topics.bound_compaction_lag(cluster)

    async def has_changed():
        return await own_settings(cluster, "library") != older

    await until(has_changed)
    assert await own_settings(cluster, "library") == older | {"max.compaction.lag.ms": "21600000"}
    assert warnings(caplog) == []
