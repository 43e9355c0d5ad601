"""Snapshots that earlier releases stored. Never regenerate these files."""

import json
from pathlib import Path

from kinestream.registry import SERVICES
from kinestream.runtime.snapshot_format import SnapshotCodec

STORED = Path(__file__).parents[1] / "library" / "format-1"


def stored_state(service, file):
    document = json.loads((STORED / file).read_text())
    snapshot = json.dumps(document.get(service, document)).encode()
    return SnapshotCodec(SERVICES[service].stage_type).load(snapshot).state
