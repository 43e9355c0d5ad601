"""The long run of the fault harness, on three brokers with default settings: faults.py [--faults N] [--records N]"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

sys.path.append(str(Path(__file__).parents[1]))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TEST_SCRATCH", (SCRATCH := TemporaryDirectory()).name)

from measuring import KINESTREAM, report

from tests.faults.brokers import Brokers
from tests.faults.harness import SERVICES, Harness

STAGES = [service for service in SERVICES if service != "bridge"]
SPARING = "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"  # three brokers share the services' cores


def launch(arguments, log):
    with log.open("a") as file:
        return subprocess.Popen([*KINESTREAM, *map(str, arguments)], stdout=file, stderr=file)


def one_round(harness, brokers, rng):
    """Each service has a fault, two at a time, and then the brokers have one."""
    kinds = [harness.kill, harness.kill, harness.hand_over, harness.freeze]
    faults = {service: rng.choice(kinds) for service in rng.sample(SERVICES, len(SERVICES))}
    for pair in zip(*[iter(faults)] * 2, strict=True):
        harness.each(lambda service: faults[service](service), pair)
        time.sleep(rng.random())
    if not harness.faults["compaction"]:
        harness.compact(STAGES)
    if (
        harness.faults["one broker of three is killed"]
        > 2 * harness.faults["every broker is killed, from their return"]
    ):
        harness.outage(restarted=rng.sample(SERVICES, 2))
    else:
        harness.lose_leader(rng.choice(brokers.nodes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    asked, folder = parser.parse_args(), Path(mkdtemp(prefix="kinestream-faults-"))
    report("logs and topics are left in", folder)
    rng, began = random.Random(asked.seed), time.monotonic()
    pace = {"hands": 60, "rounds_per_s": 20, "frames_per_s": 5, "seed": asked.seed}
    with (
        Brokers(folder, 3, SPARING) as brokers,
        Harness(brokers, folder, launch, ("--broker", brokers.address()), "dinov2", **pace) as harness,
    ):
        harness.start(contested=STAGES)
        while harness.faults.total() < asked.faults or harness.sensors.records < asked.records:
            one_round(harness, brokers, rng)
            report(
                f"{time.monotonic() - began:.0f} s",
                f"{harness.faults.total()} faults, {harness.sensors.records:,} records",
            )
        kinds, tallies = harness.verdict()

    report("records acknowledged", f"{harness.sensors.records:,}")
    for fault, count in harness.faults.items():
        report(fault, count)
        if times := [seconds for seconds, _ in harness.takeovers[fault]]:
            worst, within = max(harness.takeovers[fault]), sum(seconds <= 10 for seconds in times)
            report(
                "    moved on in", f"{median(times):.1f} s; {within} within 10 s; at worst {worst[0]:.1f} ({worst[1]})"
            )
    report("services that exited by themselves", harness.fleet.exits)
    report("events expected", dict(kinds))
    for topic, tally in tallies.items():
        counts = f"{tally.expected:,} expected, {len(tally.missing)} missing, {len(tally.wrong)} wrong"
        report(topic, f"{counts}, {tally.repeated / tally.expected:.2%} repeated")
        for sample in (*tally.missing[:3], *tally.wrong[:3]):
            report("", sample)
    sys.exit(any(tally.missing or tally.wrong for tally in tallies.values()))


if __name__ == "__main__":
    main()
