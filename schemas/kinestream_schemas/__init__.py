"""Kinestream's wire contract: what each Kafka topic carries. It needs only pydantic.

- `topics.py` lists the topics. Their records are in `trajectories.py`, `frames.py`, `movements.py`, `spikes.py`,
  `recognitions.py` (with `objects.py`), `associations.py`, `dead_letters.py` and `library.py`.
- `events.py` and `origins.py` define record headers, and `gateway.py` the bodies of the HTTP API.
- `names.py` has the rules for stream ids and labels, and `limits.py` the limits on what may be sent.
"""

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

# Each name is imported when it is first used, so that importing the package stays quick.
_MODULE_BY_NAME = {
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
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
