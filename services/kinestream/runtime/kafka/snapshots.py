"""Saves and restores streams' states. They are kept in a compacted topic, partitioned like the service's input."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from kinestream.errors import explain
from kinestream.runtime.kafka.batch_producer import BatchProducer, Sendable
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Partition, Stream
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import read_to_end

ROUNDS_BETWEEN_FULL = 20  # A restore reads at most about this many snapshots for each stream.

log = logging.getLogger(__name__)


class PendingSnapshots(NamedTuple):
    """States that have been serialized for a checkpoint, and are not yet written."""

    records: Sequence[Sendable]
    full: bool  # Whether it has every stream, and not only those that changed.


class Snapshots:
    """One partition's snapshots.

    Kafka may compact the topic only much later, so now and then every stream is written at once. A restore starts at
    the last such write, whose offset, `restore_offset`, is stored in the metadata of the group's commit.
    """

    def __init__(self, topic: str, codec: SnapshotCodec, partition: Partition, restore_offset: int) -> None:
        self.partition, self.restore_offset = partition, restore_offset
        self._topic, self._codec = topic, codec
        self._since_full = 0

    async def restore(self, cluster: Cluster) -> None:
        """Loads each stream's most advanced snapshot.

        That may not be its last one, because a frozen replica can wake and write after it has lost the partition.
        """
        partition, streams = self.partition, self.partition.streams
        async with aclosing(read_to_end(cluster, self._topic, partition.number, self.restore_offset)) as batches:
            async for records, _ in batches:
                self._since_full += len(records)
                for record in records:
                    stream_id = (record.key or b"").decode(errors="replace")
                    if record.value is None:
                        streams.pop(stream_id, None)
                        continue
                    try:
                        found = self._codec.load(record.value)
                    except ValueError as error:
                        log.warning("skipping offset %d of %s: %s", record.offset, self._topic, explain(error))
                        continue
                    if _progress(found) >= _progress(streams.get(stream_id, found)):
                        streams[stream_id] = found
                    else:
                        partition.changed.add(stream_id)  # Write it again, or compaction would keep the stale one.
        now = time.time()
        partition.touch(sorted(streams, key=lambda stream_id: streams[stream_id].offset), now)
        partition.start_grace_period(now)  # The last owner may have died in an outage that also cut off the sensors.

    def take_pending(self) -> PendingSnapshots:
        """Serializes the streams that changed, with a tombstone for each forgotten one. The result must be saved."""
        streams, changed = self.partition.streams, self.partition.changed
        self._since_full += len(changed)
        full = bool(changed) and self._since_full > ROUNDS_BETWEEN_FULL * len(streams)
        records = [
            (None, name.encode(), self._codec.dump(streams[name]) if name in streams else None, ())
            for name in (changed | streams.keys() if full else changed)
        ]
        changed.clear()
        return PendingSnapshots(records, full)

    async def save(self, pending: PendingSnapshots, producer: BatchProducer) -> None:
        first, *_ = await asyncio.gather(*await producer.write(self._topic, self.partition.number, pending.records))
        if pending.full and first is not None and first.offset >= 0:
            self.restore_offset, self._since_full = first.offset, 0


def _progress(stream: Stream[Any]) -> tuple[int, int, int]:
    return stream.newest_ms, stream.offset, stream.outputs
