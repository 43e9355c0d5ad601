"""What the speed benchmarks share. Linux only."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import kinestream

KINESTREAM = [sys.executable, "-m", "kinestream"]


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


async def teach(broker, prefix, lessons):
    async with kinestream.Client(broker, prefix) as client:
        for lesson in lessons:
            await client.teach(*lesson)


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def peak_mb(process):
    (line,) = (
        line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) / 1e3
