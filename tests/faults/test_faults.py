"""A short run of the harness, over TLS and SCRAM. `benchmarks/faults.py` is the long one."""

import pytest

from tests.faults.brokers import PASSWORD, USERNAME
from tests.faults.harness import SERVICES, Harness
from tests.support.forks import Forked

pytestmark = pytest.mark.xdist_group("faults")

# Silence is turned off, because a busy machine may keep the sensors waiting; `test_silence.py` covers it.
# The short session makes the group notice a death sooner.
PRELUDE = """
from kinestream.runtime import streams
from kinestream.runtime.kafka import faust_consumer
streams.MIN_SILENCE_S = streams.MAX_SILENCE_S = 600
faust_consumer.SESSION_S, faust_consumer.HEARTBEAT_S = 3, 0.3
"""


def test_no_fault_loses_or_changes_an_event(brokers, tmp_path, monkeypatch):
    def launch(arguments, log):
        return Forked(arguments, (log, log), PRELUDE)

    monkeypatch.setenv("KINESTREAM_PASSWORD", PASSWORD)
    flags = "--broker", brokers.address("SECURE"), "--tls-ca", brokers.certificate, "--sasl", "SCRAM-SHA-512"
    pace = {"hands": 4, "rounds_per_s": 30, "frames_per_s": 5, "seed": 0}
    with Harness(brokers, tmp_path, launch, (*flags, "--username", USERNAME), "contrast", **pace) as harness:
        harness.start(contested=["encoder"])
        harness.compact(["encoder"])
        faults = dict.fromkeys(SERVICES, harness.kill) | {"classifier": harness.freeze, "labeler": harness.hand_over}
        harness.each(lambda service: faults[service](service), SERVICES)
        harness.outage(restarted=["classifier", "labeler"])
        harness.fleet.wait(lambda: harness.sensors.frames > 120, "a whole scene")
        kinds, tallies = harness.verdict()
    assert set(kinds) == {"gesture", "gesture of a held object", "action", "object"}
    assert {topic: (tally.missing, tally.wrong) for topic, tally in tallies.items()} == dict.fromkeys(tallies, ([], []))
    assert all(tally.expected for tally in tallies.values())
    assert not any(PASSWORD in log.read_text() for log in tmp_path.glob("*.log"))
