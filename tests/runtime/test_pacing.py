"""When a service fetches and when it commits, with no broker."""

import asyncio
import time
from math import inf
from types import SimpleNamespace

import pytest

from kinestream.library.library import Library
from kinestream.paths.preprocess import PreprocessState
from kinestream.registry import SERVICES
from kinestream.runtime.kafka.assigned_partition import AssignedPartition
from kinestream.runtime.kafka.checkpoints import Checkpoints
from kinestream.runtime.kafka.faust_consumer import Progress
from kinestream.runtime.kafka.fetch_tuner import FetchTuner
from kinestream.runtime.kafka.snapshots import Snapshots
from kinestream.runtime.kafka.worker import Worker
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Partition, Stream
from kinestream.stage import Options
from kinestream.stages.labeler.stage import Labeler
from kinestream.transport.kafka.cluster import Cluster
from tests.support.rig import Rig

CODEC = SnapshotCodec(Labeler)


@pytest.mark.parametrize(
    ("linger_s", "records_in_each_second", "asked"),
    [
        (0.05, [60, 60], (1, 250)),
        (0.05, [60, 5000], (32_768, 50)),
        (0.0, [5000], (1, 250)),
        (0.05, [5000, 0], (1, 250)),
        (0.05, [60] + 16 * [0], (1, 2000)),
        (0.05, 16 * [0] + [1], (1, 250)),
    ],
)
def test_only_a_busy_service_gathers_and_only_an_idle_one_waits_long(linger_s, records_in_each_second, asked):
    tuner = FetchTuner(linger_s, last_record_at=0.0)
    for second, records in enumerate(records_in_each_second, 1):
        tuner.observe(records, second)
    assert tuner.request == asked


class Broker:
    """Stands in for the consumer and both producers. The test says when the one output is acknowledged."""

    def __init__(self):
        self.acknowledged, self.log = asyncio.get_running_loop().create_future(), []

    def take_futures(self):
        return [self.acknowledged]

    async def write(self, topic, partition, records):
        self.log.append({key: CODEC.load(value).offset for _, key, value, _ in records})
        return [asyncio.sleep(0)]

    async def commit_with_metadata(self, topic, offsets):
        self.log.append({number: offset for number, (offset, _) in offsets.items()})
        return True


def assigned_with(streams, number=0):
    assigned = AssignedPartition(Snapshots("states", CODEC, Partition(number), restore_offset=0), crash_count=0)
    advance(assigned, streams)
    return assigned


def advance(assigned, streams):
    partition = assigned.partition
    partition.streams |= {str(name): Stream(PreprocessState(), offset=partition.next_offset) for name in range(streams)}
    partition.changed |= partition.streams.keys()
    partition.next_offset += 1


async def test_a_checkpoint_waits_for_its_outputs_and_holds_nothing_that_came_after_it_began():
    broker, assigned = Broker(), assigned_with(1)
    checkpoints = Checkpoints("input", broker, broker, broker)
    await checkpoints.begin([assigned])
    advance(assigned, 1)
    await asyncio.sleep(0)
    assert (broker.log, checkpoints.due([assigned])) == ([], [])

    broker.acknowledged.set_result(None)
    await checkpoints.finish()
    assert broker.log == [{b"0": 0}, {0: 1}]
    assert (assigned.partition.safe_offset, assigned.partition.changed) == (1, {"0"})


async def test_nothing_is_committed_once_an_output_was_refused():
    broker, assigned = Broker(), assigned_with(1)
    checkpoints = Checkpoints("input", broker, broker, broker)
    await checkpoints.begin([assigned])
    broker.acknowledged.set_exception(OSError("refused"))
    for _ in range(2):
        with pytest.raises(OSError, match="refused"):
            await checkpoints.begin([assigned])
    assert broker.log == []


@pytest.mark.parametrize(("streams", "due"), [(10, list(range(8))), (125, [0])])
async def test_many_streams_are_saved_a_partition_at_a_time(streams, due):
    assignment = [assigned_with(streams, number) for number in range(8)]
    for assigned in assignment:
        assigned.saved_at = assigned.partition.number - 100.0
    assert [assigned.partition.number for assigned in Checkpoints("input", *3 * [None]).due(assignment[::-1])] == due


async def test_no_stream_falls_silent_while_the_cluster_takes_no_writes(monkeypatch):
    """As when a follower has died: fetches are answered, with nothing new."""
    clock, broker, rig = SimpleNamespace(now=1000.0), Broker(), Rig(Labeler(Library(), Options()))
    monkeypatch.setattr(time, "time", lambda: clock.now)
    writable, reloader = (
        asyncio.Event(),
        SimpleNamespace(stage_type=Labeler, input=SERVICES["labeler"].input, service="labeler"),
    )
    broker.commit_with_metadata = lambda *_: writable.wait()
    worker = Worker(reloader, Cluster("localhost:1"), broker, broker, broker, max_lag_s=None)
    assigned = worker.assignment[0] = assigned_with(1)
    assigned.saved_at, assigned.committed = inf, (1, "0")
    assigned.partition.touch(["0"], clock.now)

    async def is_active_after(seconds):
        for _ in range(5 * seconds):
            clock.now += 0.2
            broker.progress = {0: Progress(1, 1, 1, 1, clock.now)}
            await worker.punctuate(rig.processor)
            await asyncio.sleep(0)
        return bool(assigned.partition.active)

    assert await is_active_after(9)
    writable.set()
    assert await is_active_after(9)  # its producer was held up too
    assert not await is_active_after(2)

    assigned.partition.touch(["0"], clock.now + 0.1)
    assert await is_active_after(1)
    assert not await is_active_after(1)


async def test_the_work_waits_for_a_crowd_s_checkpoint_which_lets_it_be_forgotten():
    broker, reloader = Broker(), SimpleNamespace(stage_type=Labeler, input=SERVICES["labeler"].input, service="labeler")
    worker, broker.progress = Worker(reloader, Cluster("localhost:1"), broker, broker, broker, max_lag_s=None), {}
    assigned = worker.assignment[0] = assigned_with(10_001)
    broker.acknowledged.set_result(None)
    await worker.punctuate(processor=None)
    assert assigned.partition.safe_offset == 1
