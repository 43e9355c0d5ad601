"""What an operator needs to know: the cost of idleness, of each stream, and of a second replica."""

import json
import time
from contextlib import ExitStack
from functools import partial

from drawn_gestures import THIRTY, performance
from measuring import cpu_s, kafka, report, resident_mb
from systems import System, in_turn, page, until, values

from kinestream.launcher.processes import free_port
from kinestream.registry import SERVICES

IDLE_S = 30


def metric(port, name):
    lines = (page(port, "metrics") or "").splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"kinestream_{name}{{"))


def idle(broker):
    system, ports = System(broker, THIRTY), {name: free_port() for name in (*SERVICES, "gateway")}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(system.service(name, "--port", port)) for name, port in ports.items()}
        until(lambda: all(page(port, "readyz") for port in ports.values()))
        time.sleep(IDLE_S)
        before = {name: cpu_s(worker) for name, worker in workers.items()}
        time.sleep(IDLE_S)
        for name, worker in workers.items():
            share = (cpu_s(worker) - before[name]) / IDLE_S
            report(f"{name}, idle", f"{share:.2%} of a core, {resident_mb(worker):.0f} MB")


def idle_streams(broker, waves=8, streams=5000):
    """Each stream makes four gestures and falls silent. The first waves grow the buffers, and are not counted."""
    system, scripts = System(broker, THIRTY), [values(performance(4, 10, first)[0], 100) for first in range(7)]
    names, sizes = ("labeler", "encoder", "classifier"), []
    with ExitStack() as stack:
        workers = [stack.enter_context(system.service(name)) for name in names]
        for wave in range(waves):
            system.send([(f"{wave}-{key}", value) for key, value in in_turn(scripts, streams)])
            for group in (["labeler"], ["encoder"], ["classifier", "spikes"]):
                system.wait_until_read(*group)
            time.sleep(7)  # the longest silence, and then a checkpoint
            sizes.append([resident_mb(worker) for worker in workers])
    each = [1000 * (last - first) / (waves - 3) / streams for first, last in zip(sizes[2], sizes[-1], strict=True)]
    report("an idle stream", ", ".join(f"{kb:.1f} KB in the {name}" for name, kb in zip(names, each, strict=True)))


def replicas(broker):
    system, ports = System(broker, THIRTY), [free_port(), free_port()]
    messages = in_turn([values(performance(4, 10, first)[0], 1) for first in range(7)], 1000)
    with ExitStack() as stack:
        workers = [stack.enter_context(system.service("encoder", "--port", port)) for port in ports]
        until(lambda: all(page(port, "readyz") for port in ports))
        spent = system.backlog(workers, messages, partial(system.wait_until_read, "encoder"))
        assert len({json.loads(page(port, "readyz"))["encoder"]["library"] for port in ports}) == 1
        records, streams = ([metric(port, name) for port in ports] for name in ("records_in_total", "open_streams"))
    assert sum(records) == len(messages)
    shares = " and ".join(f"{n / len(messages):.1%} ({s:.0f} streams)" for n, s in zip(records, streams, strict=True))
    report("two encoders on one backlog", f"{shares}; {len(messages) / spent:,.0f} a CPU-second")


if __name__ == "__main__":
    with kafka() as address:
        for part in (idle, idle_streams, replicas):
            part(address)
