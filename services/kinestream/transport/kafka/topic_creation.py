"""Creates topics, and does without the settings that a cluster's policy refuses if safety does not need them."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    InvalidConfigurationError,
    InvalidRequestError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    for_code,
)

from kinestream.errors import BrokerError, ForbiddenError

QUORUM_REPLICAS = 3  # With this many replicas, two must have a record before it is acknowledged.
KAFKA_MESSAGE_BYTES = 1_048_588  # Kafka's own default, which a cluster may have lowered.

# Every topic gets these, whatever the broker's defaults are. If a cluster does not let us set them, its defaults may
# be safe all the same, and `check_settings` finds out.
SAFE_CONFIG = {"unclean.leader.election.enable": "false", "max.message.bytes": str(KAFKA_MESSAGE_BYTES)}
ESSENTIAL = ("cleanup.policy", "min.compaction.lag.ms")  # No topic is created without these.
QUORUM = "min.insync.replicas"
# The errors with which managed clusters refuse a setting.
POLICY_CODES = {error.errno for error in (PolicyViolationError, InvalidConfigurationError, InvalidRequestError)}

# What follows from doing without a setting, by the topic's cleanup policy. The others make no difference to a user.
_NO_QUORUM = "a record may be acknowledged when only one broker has it"
CONSEQUENCES = {
    ("delete", "retention.ms"): "records are kept for as long as the cluster's default says",
    ("delete", "retention.bytes"): "the topic may grow as large as the cluster's default allows",
    ("delete", "segment.ms"): "records may be kept for longer than retention.ms",
    ("delete", QUORUM): _NO_QUORUM,
    ("compact", QUORUM): _NO_QUORUM,
    ("compact", "max.compaction.lag.ms"): "what is forgotten stays on the brokers until they next compact the topic",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicPlan:
    """A topic that is to be created."""

    name: str
    partitions: int
    config: Mapping[str, str]
    replicas: int = 1

    def keeping(self, settings: Sequence[str]) -> "TopicPlan":
        return replace(self, config={key: value for key, value in self.config.items() if key in settings})


async def create_topics(
    admin: AIOKafkaAdminClient, plans: Sequence[TopicPlan], replicas: int
) -> dict[str, BrokerError]:
    """Returns the reason for each topic that could not be created. With 0 `replicas`, the brokers are counted."""
    replicas = replicas or min(len((await admin.describe_cluster())["brokers"]), QUORUM_REPLICAS)
    common = SAFE_CONFIG | ({QUORUM: "2"} if replicas >= QUORUM_REPLICAS else {})
    wanted = {plan.name: replace(plan, config={**plan.config, **common}, replicas=replicas) for plan in plans}
    refusals = await _request(admin, list(wanted.values()))
    against_policy = [wanted[name] for name, (code, _) in refusals.items() if code in POLICY_CODES]
    reduced = [plan for plan in await asyncio.gather(*(_reduced(admin, plan) for plan in against_policy)) if plan]
    if reduced:
        still_refused = await _request(admin, reduced)
        for plan in reduced:
            if plan.name not in still_refused:
                del refusals[plan.name]
                for setting in sorted(wanted[plan.name].config.keys() - plan.config.keys()):
                    warn_of_missing(plan.name, wanted[plan.name].config, setting)
    return {name: _explained(wanted[name], *refusal) for name, refusal in refusals.items()}


def warn_of_missing(topic: str, config: Mapping[str, str], setting: str) -> None:
    """Warns that a topic lacks a setting, unless that makes no difference to the user."""
    if consequence := CONSEQUENCES.get((config["cleanup.policy"], setting)):
        log.warning(
            "Kafka did not let us set %s=%s on %s. Unless an administrator has seen to it, %s.",
            *(setting, config[setting], topic, consequence),
        )


async def _reduced(admin: AIOKafkaAdminClient, plan: TopicPlan) -> TopicPlan | None:
    """The plan with as many of its settings as the cluster accepts, or None if it refuses even the essential ones."""

    async def accepts(settings: Sequence[str]) -> bool:
        return not await _request(admin, [plan.keeping(settings)], validate_only=True)

    # A policy may also demand settings, and those that it demands are the ones for safety.
    for kept in ([*ESSENTIAL, QUORUM, *SAFE_CONFIG], [*ESSENTIAL, QUORUM], [*ESSENTIAL]):
        if await accepts(kept):
            for setting in plan.config:
                if setting not in kept and await accepts([*kept, setting]):
                    kept.append(setting)
            return plan.keeping(kept)
    return None


async def _request(
    admin: AIOKafkaAdminClient, plans: Sequence[TopicPlan], validate_only: bool = False
) -> dict[str, tuple[int, str | None]]:
    """The error code and the message of each refusal. A topic that somebody else has just created is no refusal."""
    topics = [NewTopic(plan.name, plan.partitions, plan.replicas, topic_configs=dict(plan.config)) for plan in plans]
    answers = (await admin.create_topics(topics, validate_only=validate_only)).topic_errors
    return {name: (code, text) for name, code, text in answers if code and code != TopicAlreadyExistsError.errno}


def _explained(plan: TopicPlan, code: int, message: str | None) -> BrokerError:
    forbidden = code == TopicAuthorizationFailedError.errno
    reason = "this user lacks the right to Create it" if forbidden else message or for_code(code).message
    settings = ", ".join(f"{key}={value}" for key, value in plan.config.items())
    return (ForbiddenError if forbidden else BrokerError)(
        f"cannot create the topic {plan.name}: {reason.rstrip('.')}. "
        f"An administrator can make it, with partitions={plan.partitions}, {settings}"
    )
