"""The least that a service could do with aiokafka: bare_hop READS WRITES EVERY. It passes on one record in so many."""

import sys

import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from peers.settings import BROKER, PREFIX


async def hop(reads, writes, every):
    """A record keeps its time."""
    async with (
        AIOKafkaConsumer(f"{PREFIX}.{reads}", bootstrap_servers=BROKER, auto_offset_reset="earliest") as consumer,
        AIOKafkaProducer(bootstrap_servers=BROKER, enable_idempotence=True) as producer,
    ):
        seen = 0
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    if not (seen := seen + 1) % int(every):
                        await producer.send(
                            f"{PREFIX}.{writes}", record.value, record.key, record.partition, record.timestamp
                        )


uvloop.run(hop(*sys.argv[1:]))
