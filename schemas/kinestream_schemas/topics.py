"""Every topic: its name, what it carries and how long it keeps it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from kinestream_schemas.associations import Association
from kinestream_schemas.dead_letters import DeadLetter
from kinestream_schemas.frames import Frame
from kinestream_schemas.library import Commit
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.movements import Movements
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.spikes import Spikes
from kinestream_schemas.trajectories import Points

DEFAULT_PREFIX = "kinestream"  # Topics' names begin with a prefix, so that several systems can share a cluster.
DEFAULT_PARTITIONS = 8  # Up to this many replicas of a service can share the work.

Value = TypeVar("Value", bound=BaseModel, covariant=True)


@dataclass(frozen=True, eq=False)
class Topic(Generic[Value]):
    name: str
    model: type[Value]
    config: Mapping[str, str]
    partitions: int | None = None  # None means as many as the operator chose.
    reader: Callable[[bytes, Sequence[tuple[str, bytes]]], Value] | None = None  # None means the value is JSON.
    carries_images: bool = False  # Such records are large, and slow to process.

    def read(self, value: bytes, headers: Sequence[tuple[str, bytes]] = ()) -> Value:
        """Parses a record as the topic's model. Raises a ValueError if it does not fit."""
        if self.reader:
            return self.reader(value, headers)
        model: Value = self.model.__pydantic_validator__.validate_json(
            value
        )  # This is a third quicker than the wrapper.
        return model

    def under(self, prefix: str) -> str:
        return f"{prefix}.{self.name}"


def _kept_for(days: int) -> dict[str, str]:
    return {"cleanup.policy": "delete", "retention.ms": str(days * 86_400_000)}


# Kafka deletes only closed segments, so they must be short for records to go soon after the hour.
_FOR_AN_HOUR = {
    "cleanup.policy": "delete",
    "retention.ms": "3600000",
    "retention.bytes": str(8 * 2**30),  # For each partition.
    "segment.ms": "300000",
}

# Kafka erases a forgotten entry only when it compacts the topic, and it compacts only segments that are closed.
ERASURE_CONFIG = {"max.compaction.lag.ms": "21600000", "segment.ms": "600000"}

TRAJECTORIES = Topic("trajectories", Points, _kept_for(days=7))
FRAMES = Topic("frames", Frame, _FOR_AN_HOUR, reader=Frame.from_record, carries_images=True)
MOVEMENTS = Topic("movements", Movements, _kept_for(days=7))
SPIKES = Topic("spikes", Spikes, _kept_for(days=7))
RECOGNITIONS = Topic("recognitions", Recognition, _kept_for(days=30))
ASSOCIATIONS = Topic("associations", Association, _kept_for(days=30))
DEAD_LETTERS = Topic("dead-letters", DeadLetter, _kept_for(days=30))
LIBRARY = Topic("library", Commit, {"cleanup.policy": "compact", "flush.messages": "1"} | ERASURE_CONFIG, partitions=1)

TOPICS: dict[str, Topic[BaseModel]] = {
    topic.name: topic
    for topic in (TRAJECTORIES, FRAMES, MOVEMENTS, SPIKES, RECOGNITIONS, ASSOCIATIONS, DEAD_LETTERS, LIBRARY)
}
EVENT_TOPICS: tuple[Topic[BaseModel], ...] = (RECOGNITIONS, ASSOCIATIONS)

# Compaction keeps the last snapshot of a stream, even one from a replica that had already lost the partition.
# It is therefore delayed until the stream would have expired.
STATE_CONFIG = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": str(int(1000 * (STREAM_EXPIRY_S + 300))),
    "segment.ms": "600000",
}


def state_topic(prefix: str, service: str) -> str:
    return f"{prefix}.state.{service}"
