"""Streams' states in a compacted topic, partitioned like the service's input."""

import time
from contextlib import aclosing
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from kinestream.errors import BrokerError
from kinestream.runtime.kafka.cluster import Cluster
from kinestream.runtime.kafka.outbox import Outbox
from kinestream.runtime.streams import Partition, Stream

SNAPSHOT_FORMAT = 1
ROUNDS_BETWEEN_FULL = 20  # a restore reads about this many snapshots for each stream, at most


class SnapshotCodec:
    def __init__(self, state_type: type[Any]) -> None:
        self._adapter: TypeAdapter[Stream[Any]] = TypeAdapter(Stream[state_type])  # type: ignore[valid-type]

    def dump(self, stream: Stream[Any]) -> bytes:
        return b'{"format":%d,"stream":%b}' % (SNAPSHOT_FORMAT, self._adapter.dump_json(stream))

    def load(self, snapshot: bytes) -> Stream[Any]:
        document = from_json(snapshot)
        if document["format"] != SNAPSHOT_FORMAT:
            raise BrokerError(
                f"a snapshot is in format {document['format']}, and this release reads format {SNAPSHOT_FORMAT}; "
                "upgrade Kinestream"
            )
        return self._adapter.validate_python(document["stream"])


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
        async with aclosing(cluster.read(self._topic, partition.number, self.base)) as batches:
            async for records, _ in batches:
                self._since_base += len(records)
                for record in records:
                    stream_id = (record.key or b"").decode()
                    if record.value is None:
                        streams.pop(stream_id, None)
                        continue
                    found = self._codec.load(record.value)
                    if _progress(found) >= _progress(streams.get(stream_id, found)):
                        streams[stream_id] = found
                    else:
                        partition.changed.add(stream_id)  # write it again, or compaction keeps the stale one
        for stream_id in streams:
            partition.heard(stream_id, time.time())

    async def save(self, outbox: Outbox) -> None:
        """Writes the streams that changed, and a tombstone for each that expired. The outbox must be empty."""
        streams, changed = self.partition.streams, self.partition.changed
        if not changed:
            return
        self._since_base += len(changed)
        full = self._since_base > ROUNDS_BETWEEN_FULL * len(streams)
        records = [
            (name.encode(), self._codec.dump(streams[name]) if name in streams else None, ())
            for name in (changed | streams.keys() if full else changed)
        ]
        await outbox.send(self._topic, self.partition.number, records)
        first_offset = await outbox.flush()
        changed.clear()
        if full and first_offset is not None and first_offset >= 0:
            self.base, self._since_base = first_offset, 0


def _progress(stream: Stream[Any]) -> tuple[int, int, int]:
    return stream.newest_ms, stream.offset, stream.outputs
