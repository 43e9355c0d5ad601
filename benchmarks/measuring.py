"""What the speed benchmarks share. Linux only."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

KINESTREAM = [sys.executable, "-m", "kinestream"]
HERE = Path(__file__).parent
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", HERE.parent / ".peers/bin/python")


def report(work, figure):
    print(f"{work:58} {figure}", flush=True)


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def kafka():
    """The address of a new broker."""
    with (
        TemporaryDirectory() as folder,
        started(*KINESTREAM, "broker", "--data", folder, "--port", 0, stdout=subprocess.PIPE) as process,
    ):
        yield json.loads(process.stdout.readline())["broker"]


def peer_says(module, *arguments):
    """What one of `peers/` prints, as JSON, in the peers' own environment."""
    command = [PEERS_PYTHON, "-m", f"peers.{module}", *map(str, arguments)]
    return json.loads(subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE).stdout)


def cpu_s(process):
    """To the nanosecond, by the kernel's clock for a process."""
    return time.clock_gettime((~process.pid << 3) | 2)


def resident_mb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def peak_mb(process):
    (line,) = (
        line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) / 1e3
