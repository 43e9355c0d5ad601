"""A stage behind what both runtimes share, with time injected."""

from itertools import pairwise
from types import SimpleNamespace

from kinestream.monitoring.metrics import ServiceMetrics
from kinestream.runtime.processor import Processor
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Partition


class Rig:
    def __init__(self, stage):
        self.now, self.offset, self.partition = 100.0, 0, Partition(0)
        self.processor = Processor(stage, "test", ServiceMetrics(), clock=lambda: self.now)

    def record(self, value, key=b"s", headers=()):
        self.offset += 1
        return SimpleNamespace(
            partition=0, offset=self.offset - 1, timestamp=int(1000 * self.now), key=key, value=value, headers=headers
        )

    def feed(self, value, key=b"s", headers=()):
        return self.processor.process(self.partition, [self.record(value, key, headers)])

    def rewind(self):
        """As a new owner would: the snapshots, and the records from the start."""
        self.offset = 0

    def with_takeovers(self, frames, cuts, expired=False):
        """The outputs for frames of one stream, with a new owner at each cut, who has only a snapshot."""
        codec, outgoing = SnapshotCodec(self.processor.stage), []
        records = [self.record(frame.image, headers=frame.headers()) for frame in frames]
        for first, stop in pairwise([0, *sorted(cuts), len(records)]):
            outgoing += self.processor.process(self.partition, records[first:stop])
            self.partition.streams["s"] = codec.load(codec.dump(self.partition.streams["s"]))
            kept = [] if expired else [records[offset] for offset in self.processor.offsets_to_replay(self.partition)]
            self.processor.restore(self.partition, kept)
        return outgoing
