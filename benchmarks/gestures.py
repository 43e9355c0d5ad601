"""The encoder and the classifier on Kafka, with 1,000 streams and 30 examples, beside their peers."""

import json
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from drawn_gestures import THIRTY, performance
from measuring import kafka, peak_mb, report
from systems import System, in_turn, values

STREAMS, PERIOD = 1000, 132  # points from one gesture to the next
END = '{"end": true}'  # so that no event waits for silence
HOPS = 5, 26  # the encoder writes about one record in five, and the classifier one in 26 of those


def shows(gestures):
    """Each begins at another point of the period, so that the streams' events do not come all at once."""
    performed = [performance(gestures, labels=10, first=number) for number in range(33)]
    return [(path[number * PERIOD // 33 :], names) for number, (path, names) in enumerate(performed)]


@contextmanager
def services(system):
    with system.service("encoder") as encoder, system.service("classifier") as classifier:
        yield encoder, classifier


@contextmanager
def quix(system):
    with TemporaryDirectory() as folder, system.peer("quix_gestures", folder) as worker:
        yield [worker]


def warm_up(system):
    system.send([("warm-up", value) for value in values(performance(1)[0], 1)])
    system.wait_for("recognitions", 1)


def backlog(broker, name, start, groups, size):
    """Points for each CPU-second."""
    system, shown = System(broker, THIRTY), [performance(3, labels=10, first=number) for number in range(11)]
    messages = in_turn([[*values(path, size), END] for path, _ in shown], STREAMS)
    with start(system) as workers:
        warm_up(system)
        spent = system.backlog(workers, messages, lambda: [system.wait_until_read(*group) for group in groups])
        memory = " + ".join(f"{peak_mb(worker):.0f}" for worker in workers)
    found = defaultdict(list)
    for _, record in system.read("recognitions", sum(system.ends("recognitions"))):
        found[record.key().decode()].append(json.loads(record.value())["label"])
    right = np.mean([found[str(stream)] == shown[stream % len(shown)][1] for stream in range(STREAMS)])
    speed = STREAMS * len(shown[0][0]) / spent
    report(f"{name}, {size} a message", f"{speed:,.0f} points a CPU-second, {memory} MB; {right:.0%} of streams right")
    return speed


def delays(broker, rate, seconds=30):
    """From the Kafka time of the message that decides a gesture until a subscriber has its event."""
    system, each = System(broker, THIRTY), int(rate * seconds / STREAMS)
    scripts = [[*values(path, 1)[:each], END] for path, _ in shows(each // PERIOD + 2)]
    messages, wanted = in_turn(scripts, STREAMS), STREAMS * (each - PERIOD) // PERIOD  # some gestures are cut off

    def measured(name, workers, sent_ms):
        arrivals, spent = system.steady(workers, messages, rate, "recognitions", wanted)
        middle, slow = np.percentile([1000 * at - sent_ms(record) for at, record in arrivals], [50, 99])
        figures = f"median {middle:.0f} ms, p99 {slow:.0f} ms; {spent / seconds:.0%} of a core"
        report(f"{name}, {rate:,.0f} messages a second", figures)
        return slow

    with services(system) as workers:
        warm_up(system)
        ours = measured("encoder + classifier", workers, lambda record: 1000 * json.loads(record.value())["received"])
    system, hop = System(broker, THIRTY[:1]), "bare_hop"
    with (
        system.peer(hop, "trajectories", "spikes", HOPS[0]) as first,
        system.peer(hop, "spikes", "recognitions", HOPS[1]) as second,
    ):
        warm_up(system)
        bare = measured("two bare hops", [first, second], lambda record: record.timestamp()[1])
    report("the ratio of those p99", f"{ours / bare:.1f}×")


OURS = partial(backlog, name="encoder + classifier", start=services, groups=[["encoder"], ["classifier", "spikes"]])
PEER = partial(backlog, name="subsequence DTW on Quix Streams", start=quix, groups=[["quix"]])

if __name__ == "__main__":
    with kafka() as address:
        speeds = {size: OURS(address, size=size) for size in (1, 32)}
        for points, speed in speeds.items():
            report("the ratio", f"{speed / PEER(address, size=points):.1f}×")
        delays(address, speeds[1] / 2)
        delays(address, 6000, seconds=60)
