"""Kinestream's wire contract: what each Kafka topic carries. Needs only pydantic."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinestream_schemas.associations import Association as Association
    from kinestream_schemas.associations import Recalled as Recalled
    from kinestream_schemas.dead_letters import DeadLetter as DeadLetter
    from kinestream_schemas.frames import Frame as Frame
    from kinestream_schemas.library import Fact as Fact
    from kinestream_schemas.library import StreamSettings as StreamSettings
    from kinestream_schemas.movements import Movements as Movements
    from kinestream_schemas.recognitions import Recognition as Recognition
    from kinestream_schemas.spikes import Candidate as Candidate
    from kinestream_schemas.spikes import Spikes as Spikes
    from kinestream_schemas.trajectories import Points as Points

_HOMES = {
    "Association": "associations",
    "Candidate": "spikes",
    "DeadLetter": "dead_letters",
    "Fact": "library",
    "Frame": "frames",
    "Movements": "movements",
    "Points": "trajectories",
    "Recalled": "associations",
    "Recognition": "recognitions",
    "Spikes": "spikes",
    "StreamSettings": "library",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
