"""Writes a service's records in whole batches, which is several times faster than sending them one by one."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaProducer

from kinestream.records import Headers
from kinestream.transport.kafka.internals import batches_of

Sendable = tuple[object, bytes | None, bytes | None, Headers]  # The layout of a `ProducerRecord`. Its topic is ignored.
DeliveryFutures = list[asyncio.Future[Any]]  # One for each batch. It raises if the broker refused that batch.


class BatchProducer:
    """`partitions` gives the number of partitions of each topic that it may write."""

    def __init__(self, producer: AIOKafkaProducer, partitions: dict[str, int]) -> None:
        self._producer, self.partitions = producer, partitions
        self._futures: DeliveryFutures = []

    async def send(self, topic: str, source_partition: int, records: Iterable[Sendable]) -> None:
        """Does what `write` does, but keeps the futures until a checkpoint takes them."""
        futures = await self.write(topic, source_partition, records)
        self._futures += futures

    def take_futures(self) -> DeliveryFutures:
        futures, self._futures = self._futures, []
        return futures

    async def write(self, topic: str, source_partition: int, records: Iterable[Sendable]) -> DeliveryFutures:
        """Queues the records for the partition that has the same number as their input's.

        Kafka clients hash keys in different ways, so hashing the key here could split a stream over two partitions.
        """
        partition, futures = source_partition % self.partitions[topic], []
        for batch in batches_of(self._producer, records):
            futures.append(await self._producer.send_batch(batch, topic, partition=partition))
        return futures
