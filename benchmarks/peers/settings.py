"""Where the peers on Kafka read and write, and librdkafka's documented tuning for throughput."""

import os

BROKER, PREFIX = os.environ["BROKER"], os.environ["PREFIX"]

# The broker gathers for as long as it does for Kinestream's labeler.
GATHERING = {"fetch.min.bytes": 32_768, "fetch.wait.max.ms": 50}
CONSUMER = {"fetch.queue.backoff.ms": 10}
PRODUCER = {"linger.ms": 5, "enable.idempotence": True, "queue.buffering.max.messages": 1_000_000}
