"""Teach it a movement from a few examples; it recognizes that movement in live streams on Kafka.

`Engine` (`engine.py`) works on recordings with no broker, and `Client` (`client.py`) talks to a running system. Both
teach through `teaching.py`.

- `registry.py` declares the services. Each is a `Stage` (`stage.py`) in `stages/`, which `runtime/` runs.
- `paths/`, `vision/`, `spiking/` and `decision/` hold the mathematics that stages share.
- `library/` stores what was taught, `recordings/` describes each kind of recording, and `files/` reads users' files.
- `transport/` connects clients to a broker, `gateway/` serves HTTP, and `connectors/` reads other systems' topics.
- `cli/` is the command line, `launcher/` starts processes, `monitoring/` reports on them, and `demo/` is the demo.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinestream.client import Client as Client
    from kinestream.decision.detection import Match as Match
    from kinestream.engine import Engine as Engine
    from kinestream.errors import ForbiddenError as ForbiddenError
    from kinestream.errors import KinestreamError as KinestreamError
    from kinestream.files.facts import read_facts as read_facts
    from kinestream.files.media import open_video as open_video
    from kinestream.files.media import read_image as read_image
    from kinestream.files.media import read_video as read_video
    from kinestream.files.movements import read_movement_table as read_movement_table
    from kinestream.files.trajectories import read_trajectories as read_trajectories
    from kinestream.paths.trajectory import Trajectory as Trajectory
    from kinestream.spiking.coding import xor_phase as xor_phase
    from kinestream.stages.associator.bam import SpikingBAM as SpikingBAM
    from kinestream.stages.detector.dssd import Detection as Detection
    from kinestream.stages.labeler.secos import SECoS as SECoS
    from kinestream.stages.matcher.recurrence import recurrence_matrix as recurrence_matrix
    from kinestream.transport.kafka.security import Security as Security
    from kinestream.vision.video import Clip as Clip
    from kinestream_schemas.associations import Association as Association
    from kinestream_schemas.associations import Recalled as Recalled
    from kinestream_schemas.library import LabelSettings as LabelSettings
    from kinestream_schemas.library import StreamSettings as StreamSettings
    from kinestream_schemas.recognitions import Recognition as Recognition

# Each name is imported when it is first used, so that importing the package stays quick.
_MODULE_BY_NAME = {
    "Association": "kinestream_schemas.associations",
    "Client": "kinestream.client",
    "Clip": "kinestream.vision.video",
    "Detection": "kinestream.stages.detector.dssd",
    "Engine": "kinestream.engine",
    "ForbiddenError": "kinestream.errors",
    "KinestreamError": "kinestream.errors",
    "LabelSettings": "kinestream_schemas.library",
    "Match": "kinestream.decision.detection",
    "Recalled": "kinestream_schemas.associations",
    "Recognition": "kinestream_schemas.recognitions",
    "SECoS": "kinestream.stages.labeler.secos",
    "Security": "kinestream.transport.kafka.security",
    "SpikingBAM": "kinestream.stages.associator.bam",
    "StreamSettings": "kinestream_schemas.library",
    "Trajectory": "kinestream.paths.trajectory",
    "open_video": "kinestream.files.media",
    "read_facts": "kinestream.files.facts",
    "read_image": "kinestream.files.media",
    "read_movement_table": "kinestream.files.movements",
    "read_trajectories": "kinestream.files.trajectories",
    "read_video": "kinestream.files.media",
    "recurrence_matrix": "kinestream.stages.matcher.recurrence",
    "xor_phase": "kinestream.spiking.coding",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
