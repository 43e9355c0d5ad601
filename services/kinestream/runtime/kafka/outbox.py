"""A service's writes."""

import asyncio
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

from kinestream.runtime.records import Headers


class Outbox:
    """Sends whole batches, which is several times faster than records one by one."""

    def __init__(self, producer: AIOKafkaProducer, partitions: dict[str, int]) -> None:
        self._producer, self.partitions = producer, partitions
        self._acks: list[asyncio.Future[object]] = []

    async def send(
        self, topic: str, source_partition: int, records: Iterable[tuple[bytes | None, bytes | None, Headers]]
    ) -> None:
        """Writes to the partition that matches the input's. Clients hash keys differently, so we never do."""
        partition = source_partition % self.partitions[topic]
        batch = self._producer.create_batch()
        for key, value, headers in records:
            # An empty batch takes a record of any size.
            while batch.append(timestamp=None, key=key, value=value, headers=list(headers)) is None:
                self._acks.append(await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        if batch.record_count():
            self._acks.append(await self._producer.send_batch(batch, topic, partition=partition))

    async def flush(self) -> int | None:
        """Waits until the broker has everything, and raises if it refused any. Returns the first offset."""
        acks, self._acks = self._acks, []
        written = await asyncio.gather(*acks)
        return getattr(written[0], "offset", None) if written else None
