"""A service's writes."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaProducer

from kinestream.records import Headers
from kinestream.transport.kafka.internals import batches_of

Sendable = tuple[object, bytes | None, bytes | None, Headers]  # as `Outgoing`, whose topic is not looked at
Receipts = list[asyncio.Future[Any]]  # one for each batch, which raises if the broker refused it


class BatchProducer:
    """Sends whole batches, which is several times faster than records one by one."""

    def __init__(self, producer: AIOKafkaProducer, partitions: dict[str, int]) -> None:
        self._producer, self.partitions = producer, partitions
        self._receipts: Receipts = []

    async def send(self, topic: str, source_partition: int, records: Iterable[Sendable]) -> None:
        """As `write`, but keeps the receipts."""
        receipts = await self.write(topic, source_partition, records)
        self._receipts += receipts

    def take_receipts(self) -> Receipts:
        receipts, self._receipts = self._receipts, []
        return receipts

    async def write(self, topic: str, source_partition: int, records: Iterable[Sendable]) -> Receipts:
        """To the partition that matches the input's. Clients hash keys differently, so we never do."""
        partition, receipts = source_partition % self.partitions[topic], []
        for batch in batches_of(self._producer, records):
            receipts.append(await self._producer.send_batch(batch, topic, partition=partition))
        return receipts
