"""The labeler beside Bytewax and Quix Streams, on one broker and one input: labeling.py [NAME...]"""

import json
import sys
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from drawn_gestures import EXAMPLES, performance
from measuring import kafka, peak_mb, report
from systems import System, in_turn, values

from kinestream import Engine

STREAMS, STEADY_S = 1000, 10
PEERS = [f"{framework} {kernel}" for kernel in ("same", "least") for framework in ("bytewax", "quix")]
PATHS = [performance(30, first=number)[0] for number in range(7)]
LABELS = [Engine().label(path) for path in PATHS]


@contextmanager
def warm(broker, name, messages):
    """A worker that has labelled each stream's first message."""
    system, (framework, _, kernel) = System(broker, EXAMPLES[:1]), name.partition(" ")
    with (
        TemporaryDirectory() as folder,
        system.peer(f"{framework}_labeler", kernel, folder) if kernel else system.service("labeler") as worker,
    ):
        system.send(messages[:STREAMS])
        system.wait_for("movements", STREAMS)
        yield system, worker


def check(system, records, points):
    found = defaultdict(list)
    for _, record in system.read("movements", records):
        found[int(record.key())] += json.loads(record.value())["labels"]
    assert all(found[stream] == LABELS[stream % len(PATHS)][:points] for stream in range(STREAMS))


def backlog(broker, name, size, each):
    messages = in_turn([values(path, size)[:each] for path in PATHS], STREAMS)
    with warm(broker, name, messages) as (system, worker):
        spent = system.backlog([worker], messages[STREAMS:], partial(system.wait_for, "movements", len(messages)))
        check(system, len(messages), size * each)
        return len(messages[STREAMS:]) / spent, f"{peak_mb(worker):.0f} MB"


def steady(broker, name, rate):
    each = 1 + rate * STEADY_S // STREAMS
    messages = in_turn([values(path, 1)[:each] for path in PATHS], STREAMS)
    with warm(broker, name, messages) as (system, worker):
        arrivals, spent = system.steady([worker], messages[STREAMS:], rate, "movements", len(messages) - STREAMS)
        check(system, len(messages), each)
        inputs = system.read("trajectories", len(messages))
        sent = {(r.key(), json.loads(r.value())["t"]): r.timestamp()[1] for _, r in inputs}
        delays = [1000 * at - sent[r.key(), json.loads(r.value())["t"][0]] for at, r in arrivals]
        middle, slow = np.percentile(delays, [50, 99])
        return len(arrivals) / spent, f"{peak_mb(worker):.0f} MB; median {middle:.0f} ms, p99 {slow:.0f} ms"


WORKS = {
    "a backlog, 1 point a message": partial(backlog, size=1, each=400),
    "a backlog, 32 points a message": partial(backlog, size=32, each=100),
    "5,000 messages a second": partial(steady, rate=5000),
    "20,000 messages a second": partial(steady, rate=20_000),
}
ROUNDS = {"a backlog, 1 point a message": 3}  # which varies the most

if __name__ == "__main__":
    with kafka() as address:
        names = sys.argv[1:] or ["kinestream", *PEERS]
        for title, work in WORKS.items():
            rounds = [{name: work(address, name) for name in names} for _ in range(ROUNDS.get(title, 1))]
            medians = {name: sorted(found[name] for found in rounds)[len(rounds) // 2] for name in names}
            for name, (speed, more) in medians.items():
                report(f"{name}, {title}", f"{speed:,.0f} a CPU-second ({medians[names[0]][0] / speed:.2f}×); {more}")
