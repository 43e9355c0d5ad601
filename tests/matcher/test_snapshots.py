"""Snapshots that earlier releases stored. Never regenerate these files."""

import json
from pathlib import Path

import pytest

from kinestream.decision.decider import Decider
from kinestream.stages.matcher.methods import METHODS
from tests.matcher.test_stage import CODEC, events_of, expected, records_of, rig_for
from tests.support.snapshots import stored_state

# Release 0.4.0 stored this in the middle of the kick in FRAMES, when it had published the walk before it.
MID_KICK = (Path(__file__).parents[1] / "snapshots" / "version-1" / "matcher.json").read_bytes()


def test_a_snapshot_of_version_1():
    state = stored_state("matcher", "matcher.json")
    state.extractor.restore(None, METHODS["fused"])
    assert [frame.offset for frame in state.extractor.frames][-2:] == [84, 86]
    ended = state.spotter.advance(state.extractor.frames, None, Decider("action"), closing=True)
    assert [detection.label for detection in ended] == ["walk"]


def test_a_snapshot_from_the_middle_of_an_action_carries_on_to_the_same_events():
    rig = rig_for()
    records = records_of(rig)
    stream = rig.partition.streams["s"] = CODEC.load(MID_KICK)
    scheduler = stream.state.spotter.scheduler
    assert (scheduler.last.label, scheduler.released) == ("walk", True)
    assert [(held.detection.label, held.detection.runner_up) for held in scheduler.pending][-1] == ("kick", "sit")

    rig.processor.restore(rig.partition, [records[i] for i in rig.processor.offsets_to_replay(rig.partition)])
    assert events_of(rig.processor.process(rig.partition, records[stream.offset + 1 :])) == expected()[1:]


def test_a_snapshot_of_a_model_with_one_action_has_no_runner_up():
    document = json.loads(MID_KICK)
    del document["stream"]["state"]["spotter"]["latest"]["matches"][1:]
    last = CODEC.load(json.dumps(document).encode()).state.spotter.scheduler.last
    assert (last.label, last.runner_up, last.runner_up_score) == ("walk", None, None)


def test_the_migration_does_not_hide_an_unknown_field():
    document = json.loads(MID_KICK)
    document["stream"]["state"]["spotter"]["candidates"][0]["extra"] = 1
    with pytest.raises(ValueError, match="extra is unknown"):
        CODEC.load(json.dumps(document).encode())
