"""Every use of aiokafka's private parts, which is why its version is pinned.

They are needed to read records that aiokafka's parser refuses, to fetch and to write more quickly, to report a refused
OAuth token, and to send two requests that its admin client lacks.

Clients load this module, so it must not import Faust. What touches Faust's private parts is in
`runtime/kafka/faust_consumer.py`.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, OffsetAndMetadata, TopicPartition, conn
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import CorruptRecordException, KafkaError, KafkaTimeoutError, TopicAuthorizationFailedError
from aiokafka.protocol.admin import AlterConfigsResponse_v0
from aiokafka.protocol.api import Request, RequestStruct
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.types import Array, Boolean, Int8, Schema, String
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy

from kinestream.transport.kafka.tokens import TokenError, TokenProvider

SET_OPERATION = 0  # The code for setting a value, in an IncrementalAlterConfigs request.


class FetchState(NamedTuple):
    """A consumer's position in one partition, and the broker's last answer for that partition."""

    position: int
    last_stable_offset: int
    high_watermark: int
    answered_at: float  # In epoch seconds.


class KafkaConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """A consumer that can read whatever a broker may store, and that tells more of its state than aiokafka's."""

    async def start(self) -> None:
        await super().start()
        self._fetcher._records = _Fetches(self._client)
        await asyncio.sleep(0)  # `stop` raises CancelledError if aiokafka's tasks have not yet begun.

    def skip_copying(self) -> None:
        """Yields records as the parser makes them, without their topic and partition. That halves their cost."""
        self._fetcher._records.copies_records = False

    def set_fetch_limits(self, min_bytes: int, max_wait_ms: int) -> None:
        self._fetcher._fetch_min_bytes, self._fetcher._fetch_max_wait_ms = min_bytes, max_wait_ms

    def fetch_state(self, tp: TopicPartition) -> FetchState | None:
        """None until the broker has answered a fetch of this assigned partition."""
        state = self._subscription.subscription.assignment.state_value(tp)
        if state.has_valid_position and state.lso is not None and state.timestamp:
            return FetchState(state.position, state.lso, state.highwater, state.timestamp / 1000)
        return None

    async def count_partitions(self, topic: str) -> int:
        """Asks the broker, however recent our metadata is."""
        self._client.add_topic(topic)
        await self._client.force_metadata_update()
        return len(await self._client._wait_on_metadata(topic))

    async def commits(self, topic: str, partitions: Iterable[int]) -> dict[int, OffsetAndMetadata]:
        """The group's commits with their metadata. The partitions need not be assigned to this consumer."""
        found = await self._coordinator.fetch_committed_offsets([TopicPartition(topic, n) for n in partitions])
        return {tp.partition: commit for tp, commit in found.items()}

    @property
    def is_member(self) -> bool:
        """False once the group has dropped us. A broker takes a commit from outside while the group is empty."""
        return bool(self._coordinator.generation > 0)

    def rejoin(self) -> None:
        self._coordinator.request_rejoin()

    def raise_group_error(self) -> None:
        self._coordinator.check_errors()

    def report_group_error(self, error: Exception) -> None:
        """Makes the current or the next fetch raise it. aiokafka only logs an error in a rebalance callback."""
        self._coordinator._pending_exception = error
        self._subscription.abort_waiters(error)


class _Fetches(dict[TopicPartition, Any]):
    """The fetcher's store of answers, which hands each one to `_TolerantRecords`."""

    copies_records = True

    def __init__(self, client: Any) -> None:
        self._send, client.send = client.send, self._send_and_keep_bytes
        self._bytes: dict[tuple[str, int], bytes] = {}

    async def _send_and_keep_bytes(self, node: int, request: Any, **options: Any) -> Any:
        """The C parser does not give its bytes back. The fetcher stores an answer before it awaits anything else."""
        answer = await self._send(node, request, **options)
        if isinstance(request, FetchRequest):
            self._bytes = {(topic, part[0]): part[-1] for topic, parts in answer.topics for part in parts}
        return answer

    def __setitem__(self, tp: TopicPartition, fetch: Any) -> None:
        if records := getattr(fetch, "_partition_records", None):
            records.__class__ = _TolerantRecords if self.copies_records else _UncopiedRecords
            records._records_iterator = records.read(self._bytes.pop(tp))
        super().__setitem__(tp, fetch)


class _TolerantRecords(PartitionRecords):  # type: ignore[misc]
    _records_iterator: Iterator[Any]

    def __iter__(self) -> Iterator[Any]:
        """Going round aiokafka's `__next__` wins back most of the time that `read` adds to each record."""
        return self._records_iterator

    def read(self, fetched: bytes) -> Iterator[Any]:
        """The C parser fails on a header name that is not UTF-8. The rest of that fetch is then parsed in Python."""
        try:
            yield from self._unpack_records()
        except (UnicodeDecodeError, CorruptRecordException):
            self._records = _LenientBatches(fetched, self.next_fetch_offset)
            yield from self._unpack_records()

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction removes a transaction's marker and may leave its control batch, which aiokafka refuses."""
        try:
            return bool(super()._contains_abort_marker(batch))
        except KafkaError as error:
            if isinstance(error.__context__, StopIteration):
                return False
            raise


class _UncopiedRecords(_TolerantRecords):
    def _consumer_record(self, tp: TopicPartition, record: Any) -> Any:
        return record


class _LenientBatches(_MemoryRecordsPy):  # type: ignore[misc]
    """The record batches of a fetch, from the one that holds an offset."""

    def __init__(self, fetched: bytes, offset: int) -> None:
        super().__init__(fetched)
        while self.has_next() and _LenientBatch(self._next_slice).next_offset <= offset:
            self._cache_next()

    def next_batch(self) -> Any:
        batch = _LenientBatch(self._next_slice)
        self._cache_next()
        return batch


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def __iter__(self) -> Any:
        self._maybe_uncompress()
        self._buffer = _LenientBytes(self._buffer)
        return self


class _LenientBytes(bytearray):
    """Bytes whose slices decode with replacement characters. The parser decodes nothing but header names."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _LenientBytes(found) if isinstance(index, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def batches_of(producer: AIOKafkaProducer, records: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """Packs records into batches with aiokafka's C builder, whose Python wrapper would double the cost.

    An empty batch accepts a record of any size, so the loop always ends.
    """
    batch, count, now_ms = producer.create_batch(), 0, int(1000 * time.time())
    for _, key, value, headers in records:
        while batch._builder.append(count, now_ms, key, value, [*headers]) is None:
            batch._relative_offset = count
            yield batch
            batch, count = producer.create_batch(), 0
        count += 1
    if count:
        batch._relative_offset = count
        yield batch


async def stop_producer(producer: AIOKafkaProducer, timeout_s: float) -> None:
    """Fails the writes that are not through in time. An idempotent producer would retry them for ever."""
    try:
        await asyncio.wait_for(producer.stop(), timeout_s)
    except (TimeoutError, KafkaError):
        producer._message_accumulator.fail_all(KafkaTimeoutError())
        if sending := producer._sender.sender_task:
            sending.cancel()
        await producer.client.close()


async def hidden_topics(admin: AIOKafkaAdminClient, names: Iterable[str]) -> set[str]:
    """The topics that this user may not describe, whether they exist or not. Asking does not create them."""
    answer = await admin._send_request(MetadataRequest(list(names), allow_auto_topic_creation=False))
    return {name for code, name, *_ in answer.topics if code == TopicAuthorizationFailedError.errno}


async def set_topic_config(admin: AIOKafkaAdminClient, topic: str, name: str, value: str) -> bool:
    """False if the broker refuses. aiokafka's own `alter_configs` would reset the topic's other settings."""
    change = ConfigResourceType.TOPIC, topic, [(name, SET_OPERATION, value)]
    ((code, *_),) = (await admin._send_request(_IncrementalAlterConfigs(change))).resources
    return not code


class _IncrementalAlterConfigsV0(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 44, 0
    RESPONSE_TYPE = AlterConfigsResponse_v0  # The two answers have the same layout.
    _CONFIGS = Array(("name", String("utf-8")), ("operation", Int8), ("value", String("utf-8")))
    SCHEMA = Schema(
        ("resources", Array(("type", Int8), ("name", String("utf-8")), ("configs", _CONFIGS))),
        ("validate_only", Boolean),
    )


class _IncrementalAlterConfigs(Request[_IncrementalAlterConfigsV0]):  # type: ignore[misc]
    API_KEY = _IncrementalAlterConfigsV0.API_KEY

    def __init__(self, change: tuple[Any, ...]) -> None:
        self._change = change

    def build(self, struct: Any) -> Any:
        return struct([self._change], False)


class _Authenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    """A broker refuses a token by answering it with a challenge, which aiokafka takes for success.

    The broker then closes the connection at the next request, so a bad token would look like a broker that is down.
    """

    async def step(self, payload: bytes | None) -> Any:
        if payload and isinstance(provider := self._sasl_oauth_token_provider, TokenProvider):
            if provider.on_refused:
                provider.on_refused()
            raise TokenError("it refused the token, which may have expired or be meant for another audience")
        return await super().step(payload)


conn.OAuthAuthenticator = _Authenticator  # aiokafka has no other way to replace this.
