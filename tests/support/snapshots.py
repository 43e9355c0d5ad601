"""Loads the snapshots that earlier releases stored, and resumes from them. Never regenerate those files."""

import json
from pathlib import Path

from kinestream.registry import SERVICES
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.stage import Item

STORED = Path(__file__).parents[1] / "library" / "format-1"
VERSION_1 = Path(__file__).parents[1] / "snapshots" / "version-1"


def stored_state(service, file):
    document = json.loads((STORED / file).read_text())
    snapshot = json.dumps(document.get(service, document)).encode()
    return SnapshotCodec(SERVICES[service].stage_type).load(snapshot).state


def stream_of_version_1(stage):
    return SnapshotCodec(stage).load((VERSION_1 / f"{stage.name}.json").read_bytes())


def resumed_and_uninterrupted(stage, clip):
    """The outputs for the clip's frames after the snapshot: first from the snapshot, then from the clip's start."""
    stream, frames = stream_of_version_1(stage), list(clip.messages())
    stage.restore("s", stream.state, [frames[offset] for offset in stage.offsets_to_replay(stream.state)])

    def outputs(state, offsets):
        return [output for offset in offsets for output in stage.read(Item("s", frames[offset], state, offset=offset))]

    fresh, remaining = stage.state_type(), range(stream.offset + 1, len(frames))
    outputs(fresh, range(remaining.start))
    return outputs(stream.state, remaining), outputs(fresh, remaining)
