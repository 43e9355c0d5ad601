"""Streams' states in a compacted topic, partitioned like the service's input."""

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

ROUNDS_BETWEEN_FULL = 20  # a restore reads about this many snapshots for each stream, at most

log = logging.getLogger(__name__)


class Draft(NamedTuple):
    records: Sequence[Sendable]
    full: bool  # whether it has every stream


class Snapshots:
    """One partition's snapshots.

    Compaction is slow to come, so now and then every stream is written at once. A restore starts at the
    last such write, whose offset, `base`, is kept with the group's commit.
    """

    def __init__(self, topic: str, codec: SnapshotCodec, partition: Partition, base: int) -> None:
        self.partition, self.base = partition, base
        self._topic, self._codec = topic, codec
        self._since_base = 0

    async def restore(self, cluster: Cluster) -> None:
        """For each stream the furthest snapshot wins, which defeats a frozen owner that woke and wrote late."""
        partition, streams = self.partition, self.partition.streams
        async with aclosing(read_to_end(cluster, self._topic, partition.number, self.base)) as batches:
            async for records, _ in batches:
                self._since_base += len(records)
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
                        partition.changed.add(stream_id)  # write it again, or compaction keeps the stale one
        now = time.time()
        partition.heard(sorted(streams, key=lambda stream_id: streams[stream_id].offset), now)
        partition.start_grace_period(now)  # the last owner may have gone in an outage that cut off the sensors too

    def draft(self) -> Draft:
        """The streams that changed, and a tombstone for each that expired. Once taken, it must be saved."""
        streams, changed = self.partition.streams, self.partition.changed
        self._since_base += len(changed)
        full = bool(changed) and self._since_base > ROUNDS_BETWEEN_FULL * len(streams)
        records = [
            (None, name.encode(), self._codec.dump(streams[name]) if name in streams else None, ())
            for name in (changed | streams.keys() if full else changed)
        ]
        changed.clear()
        return Draft(records, full)

    async def save(self, draft: Draft, outbox: BatchProducer) -> None:
        first, *_ = await asyncio.gather(*await outbox.write(self._topic, self.partition.number, draft.records))
        if draft.full and first is not None and first.offset >= 0:
            self.base, self._since_base = first.offset, 0


def _progress(stream: Stream[Any]) -> tuple[int, int, int]:
    return stream.newest_ms, stream.offset, stream.outputs
