"""Silence under faults, on real Kafka: a sensor that has stopped is told from one whose records are only held up.

No result here depends on how busy the machine is. Every record is on the broker before the encoder that judges silence
starts, and a slow machine only makes its backlog last longer.
"""

import asyncio
import time
from contextlib import aclosing

import numpy as np

from kinestream import Trajectory
from kinestream.transport.deduplication import deduplicate
from kinestream_schemas.topics import RECOGNITIONS
from tests.support.clusters import QUICK_TO_NOTICE, committed_everything, produce
from tests.support.commands import take
from tests.support.drawings import offline, rng, stroke, taught

LETTERS = {"V": [(0, 1), (0.5, 0), (1, 1)], "W": [(0, 1), (0.5, 0), (1, 1), (1.5, 0), (2, 1)]}
BACKLOG_RECORDS = 3000

NEVER_JUDGES = "from kinestream.runtime import streams; streams.MIN_SILENCE_S = streams.MAX_SILENCE_S = 600\n"
# The backlog takes at least three times a stream's silence. With no grace period, only the watermark excuses a stream.
# The steps are small, so that fetches, commits and the timer all go on meanwhile.
SLOW_ON_THE_BACKLOG = f"""
import time
from kinestream.runtime import streams
from kinestream.runtime.kafka import poison_pill
from kinestream.stages.encoder.stage import Encoder
streams.GRACE_PERIOD_S, poison_pill.STEP_RECORDS, process = 0, 10, Encoder.process
def slowly(self, batch):
    time.sleep(3 * streams.MIN_SILENCE_S * sum(item.stream == "backlog" for item in batch) / {BACKLOG_RECORDS})
    return process(self, batch)
Encoder.process = slowly
"""


async def test_a_sensor_that_stops_gets_its_event_and_one_that_is_held_up_is_waited_for(cluster, bus, start):
    engine, began = taught(LETTERS), time.time()
    await bus.apply((await bus.library()).plan_add(engine.library.entries.values()))
    whole = stroke(LETTERS["W"], rng(1))
    middle = len(whole) // 2 + 1
    first_half, second_half = whole[:middle], whole[middle:]
    paths = {"stopped": first_half, "stopped-then-killed": first_half, "behind": whole, "down-in-the-middle": whole}
    expected = {name: engine.recognize(path.replace(stream=name)) for name, path in paths.items()}
    assert [[event.label for event in events] for events in expected.values()] == [["V"], ["V"], ["W"], ["W"]]

    def send(stream, path, partition):
        """One point in each record, with the timestamps of a live sensor. No run is ever ended."""
        messages = [
            {
                "value": {"t": t, "x": x, "y": y},
                "key": stream,
                "partition": partition,
                "timestamp": int(1000 * (began + t)),
            }
            for t, x, y in zip(path.t.tolist(), path.x.tolist(), path.y.tolist(), strict=True)
        ]
        produce(cluster, f"{cluster.prefix}.trajectories", messages)

    async with aclosing(await bus.listen(RECOGNITIONS)) as listener:
        send("stopped-then-killed", first_half, partition=0)
        send("down-in-the-middle", first_half, partition=1)
        encoder, _ = await asyncio.gather(start("encoder", prelude=QUICK_TO_NOTICE + NEVER_JUDGES), start("classifier"))
        await committed_everything(cluster, "encoder", "trajectories")
        encoder.kill()
        await committed_everything(cluster, "classifier", "spikes")
        assert not any((await bus.offset_range(RECOGNITIONS)).ends.values()), "the events are still owed"

        at_rest = np.zeros(BACKLOG_RECORDS)
        send("stopped", first_half, partition=0)
        send("behind", first_half, partition=1)
        send("backlog", Trajectory(t=np.arange(BACKLOG_RECORDS) / 1000, x=at_rest, y=at_rest), partition=1)
        send("behind", second_half, partition=1)
        send("down-in-the-middle", second_half, partition=1)
        await start("encoder", prelude=SLOW_ON_THE_BACKLOG)
        events = offline(await take(deduplicate(listener, RECOGNITIONS, lambda _: True), len(paths)))

    # A stream that was wrongly judged silent has a V here, which would come before its W.
    assert {name: [event for event in events if event.stream == name] for name in paths} == expected
