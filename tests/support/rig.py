"""A stage behind what both runtimes share, with time injected."""

from types import SimpleNamespace

from kinestream.runtime.metrics import ServiceMetrics
from kinestream.runtime.processor import Processor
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
