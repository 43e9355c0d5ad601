"""The gateway's memory does not grow with streams that have come and gone."""

import tracemalloc
from types import SimpleNamespace

from kinestream.gateway.stream_registry import StreamRegistry
from kinestream.library.library import Library
from kinestream.records import PlainRecord
from kinestream_schemas.topics import TRAJECTORIES


def test_a_stream_that_has_gone_keeps_its_row_but_not_its_records():
    clock = SimpleNamespace(now=0.0)
    registry = StreamRegistry(lambda: clock.now)
    tracemalloc.start()
    try:
        for number in range(2000):
            clock.now += 60
            records = [PlainRecord(0, 0, b"%d" % number, b'{"x": 1, "y": 1}'.ljust(1500), ()) for _ in range(6)]
            registry.observe(TRAJECTORIES, records, are_new=True)
        held_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (held_bytes / 2000 < 1000, registry.describe(Library(), "0").state) == (True, "quiet")
