"""The settings for connecting to a system on Kafka. They make aiokafka's clients, and turn its errors into advice."""

import asyncio
import logging
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    CommitFailedError,
    GroupAuthorizationFailedError,
    IllegalSaslStateError,
    IllegalStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    TopicAuthorizationFailedError,
    UnsupportedSaslMechanismError,
)

from kinestream.errors import BrokerError, ForbiddenError, InputError
from kinestream.library.data_folder import check_prefix
from kinestream.transport.kafka.internals import KafkaConsumer
from kinestream.transport.kafka.security import Security
from kinestream_schemas.topics import DEFAULT_PARTITIONS, DEFAULT_PREFIX

BATCH_BYTES = 262_144  # A producer's largest batch. aiokafka's default of 16 kB would hold only one frame.
CONNECT_TIMEOUT_S = 15.0  # A broker that has not answered by then is reported as unreachable.
RETRY_S = 1.0  # How often to try again while waiting for a broker to start.
METADATA_AGE_MS = 2000  # A consumer that follows a topic looks for new partitions this often.
ANY_USE = "Read or Write"  # What an error about a missing ACL says when the operation is not known.

# aiokafka logs as errors what it then retries. What it gives up on is raised, so a plain script need not see them.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())
log = logging.getLogger(__name__)

_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})")


class Unreachable(BrokerError):
    """The broker did not answer, or cannot serve yet. Trying again later may help."""


@dataclass(frozen=True)
class Cluster:
    address: str  # HOST:PORT, or several of those with commas between them.
    prefix: str = DEFAULT_PREFIX
    partitions: int = DEFAULT_PARTITIONS  # This and `replicas` apply only to a system that has no topics yet.
    replicas: int | None = None  # Their replication factor. None means 3, or as many as there are brokers.
    security: Security = field(default_factory=Security)

    def __post_init__(self) -> None:
        for server in self.servers:
            if not (match := _ADDRESS.fullmatch(server)) or int(match[2]) > 65_535:
                raise InputError("the broker must be HOST:PORT, as in localhost:9092")
        check_prefix(self.prefix)

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.address.split(",")]

    @contextmanager
    def translating_errors(self, operation: str = ANY_USE, topic: str | None = None) -> Iterator[None]:
        """Turns the Kafka client's errors into ones that name the broker.

        If an ACL is missing, the error names the `operation`, and the `topic` unless the broker names another.
        """
        try:
            yield
        except (KafkaConnectionError, TimeoutError) as error:
            raise Unreachable(
                f"cannot reach Kafka at {self.address}; is it running, and do --tls and --sasl match it?"
            ) from error
        except SaslAuthenticationFailed as error:
            raise BrokerError(f"Kafka at {self.address} refused the username or the password") from error
        except (UnsupportedSaslMechanismError, IllegalSaslStateError) as error:
            raise BrokerError(f"Kafka at {self.address} does not take --sasl {self.security.sasl}") from error
        except GroupAuthorizationFailedError as error:
            raise self.forbidden("Describe" if operation == "Describe" else "Read", _group_in(error)) from error
        except TopicAuthorizationFailedError as error:
            raise self.forbidden(operation, f"the topic {_topic_in(error) or topic}") from error
        except KafkaError as error:
            # This is how a producer fails at its start, if its user may write to no topic at all.
            if isinstance(error.__cause__ or error, ClusterAuthorizationFailedError):
                raise self.forbidden("Write", f"the topic {topic}" if topic else "any topic") from error
            raise (Unreachable if error.retriable else BrokerError)(
                f"Kafka at {self.address} failed: {error}"
            ) from error

    def forbidden(self, operation: str, resource: str) -> ForbiddenError:
        return ForbiddenError(
            f"Kafka at {self.address} does not let this user {operation} {resource}; an administrator can add that ACL"
        )

    def producer(self, **options: Any) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            bootstrap_servers=self.servers,
            enable_idempotence=True,
            max_batch_size=BATCH_BYTES,
            **self.security.options,
            **options,
        )

    def consumer(self, **options: Any) -> KafkaConsumer:
        return KafkaConsumer(
            bootstrap_servers=self.servers,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            **self.security.options,
            **options,
        )

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = AIOKafkaAdminClient(bootstrap_servers=self.servers, **self.security.options)
        with self.translating_errors("Describe"):
            try:
                async with asyncio.timeout(CONNECT_TIMEOUT_S):
                    await admin.start()
                    yield admin
            except KafkaConnectionError:
                await self._raise_if_refused()
                raise
            finally:
                await admin.close()

    async def identity(self) -> str | None:
        """The cluster's id, or None if no broker is serving yet."""
        with suppress(Unreachable):
            return await self.cluster_id()
        return None

    async def cluster_id(self) -> str:
        async with self.admin() as admin:
            description = await admin.describe_cluster()
        if not description["brokers"]:
            raise Unreachable(f"Kafka at {self.address} has no broker that is serving yet")
        return str(description["cluster_id"])

    async def wait_for_broker(self) -> None:
        while True:
            try:
                await self.cluster_id()
                return
            except Unreachable as error:
                log.warning("waiting for Kafka: %s", error)
            await asyncio.sleep(RETRY_S)

    async def _raise_if_refused(self) -> None:
        """Connects once more, to raise the real reason for a failure.

        aiokafka reports a wrong password or an untrusted certificate just as it does a broker that is down.
        """
        host, _, port = self.servers[0].rpartition(":")
        try:
            with suppress(KafkaConnectionError):
                timeout_ms = int(1000 * CONNECT_TIMEOUT_S)
                (
                    await create_conn(
                        host.strip("[]"), int(port), request_timeout_ms=timeout_ms, **self.security.options
                    )
                ).close()
        except ssl.SSLCertVerificationError as error:
            reason = error.verify_message
            raise BrokerError(f"Kafka at {self.address} is not trusted ({reason}); see --tls-ca") from error
        except OSError:
            return


def _topic_in(error: KafkaError) -> str:
    """aiokafka gives a topic's name, a partition or a set of names."""
    named = error.args[0] if error.args else ""
    return ", ".join(sorted(named)) if isinstance(named, set) else str(getattr(named, "topic", named))


def _group_in(error: KafkaError) -> str:
    """aiokafka's error holds the group's name. Its admin client puts a message before that name."""
    return (
        f"the group {str(error.args[0]).removeprefix('Unable to get coordinator id for ')}"
        if error.args
        else "its group"
    )


async def try_commit(consumer: AIOKafkaConsumer, offsets: Mapping[TopicPartition, int | tuple[int, str]]) -> bool:
    """Returns False if the group has rebalanced, in which case the new owner reads from the last commit."""
    try:
        await consumer.commit(offsets)
    except (CommitFailedError, IllegalStateError):
        return False
    return True
