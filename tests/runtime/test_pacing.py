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
    pace = FetchTuner(linger_s, heard_at=0.0)
    for second, records in enumerate(records_in_each_second, 1):
        pace.note(records, second)
    assert pace.request == asked


class Broker:
    """Stands in for the consumer and both outboxes. The test says when the one output is acknowledged."""

    def __init__(self):
        self.receipt, self.log = asyncio.get_running_loop().create_future(), []

    def take_receipts(self):
        return [self.receipt]

    async def write(self, topic, partition, records):
        self.log.append({key: SnapshotCodec(Labeler).load(value).offset for _, key, value, _ in records})
        return [asyncio.sleep(0)]

    async def commit_with_notes(self, topic, offsets):
        self.log.append({number: offset for number, (offset, _) in offsets.items()})
        return True


def share_with(streams, number=0):
    share = AssignedPartition(Snapshots("states", SnapshotCodec(Labeler), Partition(number), base=0), mark=0)
    advance(share, streams)
    return share


def advance(share, streams):
    partition = share.partition
    partition.streams |= {str(name): Stream(PreprocessState(), offset=partition.next_offset) for name in range(streams)}
    partition.changed |= partition.streams.keys()
    partition.next_offset += 1


async def test_a_checkpoint_waits_for_its_outputs_and_holds_nothing_that_came_after_it_began():
    broker, share = Broker(), share_with(1)
    checkpoints = Checkpoints("input", broker, broker, broker)
    await checkpoints.begin([share])
    advance(share, 1)
    await asyncio.sleep(0)
    assert (broker.log, checkpoints.due([share])) == ([], [])

    broker.receipt.set_result(None)
    await checkpoints.finish()
    assert broker.log == [{b"0": 0}, {0: 1}]
    assert (share.partition.safe_offset, share.partition.changed) == (1, {"0"})


async def test_nothing_is_committed_once_an_output_was_refused():
    broker, share = Broker(), share_with(1)
    checkpoints = Checkpoints("input", broker, broker, broker)
    await checkpoints.begin([share])
    broker.receipt.set_exception(OSError("refused"))
    for _ in range(2):
        with pytest.raises(OSError, match="refused"):
            await checkpoints.begin([share])
    assert broker.log == []


@pytest.mark.parametrize(("streams", "due"), [(10, list(range(8))), (125, [0])])
async def test_many_streams_are_saved_a_partition_at_a_time(streams, due):
    shares = [share_with(streams, number) for number in range(8)]
    for share in shares:
        share.saved_at = share.partition.number - 100.0
    assert [share.partition.number for share in Checkpoints("input", *3 * [None]).due(shares[::-1])] == due


async def test_no_stream_falls_silent_while_the_cluster_takes_no_writes(monkeypatch):
    """As when a follower has died: fetches are answered, with nothing new."""
    clock, broker, rig = SimpleNamespace(now=1000.0), Broker(), Rig(Labeler(Library(), Options()))
    monkeypatch.setattr(time, "time", lambda: clock.now)
    writable, learner = (
        asyncio.Event(),
        SimpleNamespace(stage_type=Labeler, input=SERVICES["labeler"].input, service="labeler"),
    )
    broker.commit_with_notes = lambda *_: writable.wait()
    worker = Worker(learner, Cluster("localhost:1"), broker, broker, broker, max_lag_s=None)
    share = worker.shares[0] = share_with(1)
    share.saved_at, share.committed = inf, (1, "0")
    share.partition.heard(["0"], clock.now)

    async def is_talking_after(seconds):
        for _ in range(5 * seconds):
            clock.now += 0.2
            broker.progress = {0: Progress(1, 1, 1, 1, clock.now)}
            await worker.punctuate(rig.processor)
            await asyncio.sleep(0)
        return bool(share.partition.active)

    assert await is_talking_after(9)
    writable.set()
    assert await is_talking_after(9)  # its producer was held up too
    assert not await is_talking_after(2)

    share.partition.heard(["0"], clock.now + 0.1)
    assert await is_talking_after(1)
    assert not await is_talking_after(1)


async def test_the_work_waits_for_a_crowd_s_checkpoint_which_lets_it_be_forgotten():
    broker, learner = Broker(), SimpleNamespace(stage_type=Labeler, input=SERVICES["labeler"].input, service="labeler")
    worker, broker.progress = Worker(learner, Cluster("localhost:1"), broker, broker, broker, max_lag_s=None), {}
    share = worker.shares[0] = share_with(10_001)
    broker.receipt.set_result(None)
    await worker.punctuate(processor=None)
    assert share.partition.safe_offset == 1
