"""The interface for a kind of recording, such as trajectories or video.

The library, `Engine`, `Client` and the gateway work through this, so they never ask which kind they have.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from kinestream.arrays import BoolArray, Floats, Integers
from kinestream.diagnostics import MIN_TICK_S
from kinestream.recordings.thumbnails import Picture
from kinestream.records import Headers, ProducerRecord, Record
from kinestream_schemas.library import ClipExample, Example, StreamSettings
from kinestream_schemas.topics import Topic
from kinestream_schemas.trajectories import TimeUnit

if TYPE_CHECKING:
    from kinestream.library.library import Library

TopicAndPartition = tuple[Topic[BaseModel], int]
AnyExample = Example | ClipExample


class Recording(Protocol):
    """What a recording of any kind has."""

    @property
    def stream_id(self) -> str:
        """The stream whose settings apply to it, and that its events name."""

    @property
    def stream(self) -> str | None: ...

    @property
    def recording(self) -> str | None:
        """Where it came from, such as a file's name."""

    def messages(self, *, end: bool = True) -> Iterator[BaseModel]:
        """The recording as its sensor would publish it."""


class LiveRecording(Recording, Protocol):
    """A recording that was read back from a topic, which can also be cut and renamed."""

    def __getitem__(self, part: slice, /) -> Self: ...
    def replace(self, **changes: Any) -> Self: ...


@dataclass(frozen=True)
class Run:
    """What a live stream sent between two ends or restarts of its clock.

    Its times are in seconds. The stream's other settings have not been applied.
    """

    topic_partition: TopicAndPartition
    recording: LiveRecording
    t: Floats
    offsets: Integers  # The offset of each point's or frame's record.
    received: Floats  # The Kafka time of each of those records, in seconds.
    ended: bool

    @classmethod
    def of(
        cls,
        topic_partition: TopicAndPartition,
        recording: LiveRecording,
        t: Floats,
        records: Sequence[Record],
        ended: bool,
    ) -> Self:
        offsets, timestamps = np.array([(record.offset, record.timestamp) for record in records]).T
        return cls(topic_partition, recording, t, offsets, timestamps / 1000, ended)

    @property
    def seconds(self) -> float:
        return float(self.t[-1] - self.t[0])

    def between(self, start: float, end: float) -> "Run":
        part = slice(int(self.t.searchsorted(start)), int(self.t.searchsorted(end, side="right")))
        return Run(
            self.topic_partition,
            self.recording[part],
            self.t[part],
            self.offsets[part],
            self.received[part],
            self.ended,
        )


class Excerpt(NamedTuple):
    """The part of a record that `Modality.diagnose` needs. It is small enough to keep for every live stream."""

    value: bytes
    headers: Headers
    received: float


class Diagnosis(NamedTuple):
    """What a live stream's last records show."""

    problem: str  # Why the stream cannot fire, or "" if they show no reason.
    rate_hz: float | None
    clock_works: bool  # Whether their times advance as they should.


RecordingType = TypeVar("RecordingType", bound=Recording)
StoredType = TypeVar("StoredType", bound=AnyExample)
Parsed = TypeVar("Parsed")


class Modality(ABC, Generic[RecordingType, StoredType]):
    """All that differs between kinds of recording. An instance has no state."""

    recording_type: type[RecordingType]
    type_name: ClassVar[str]  # What users know that type as.
    kind: ClassVar[Literal["gesture", "action"]]  # The `kind` of its examples, and of their events.
    topic: ClassVar[Topic[BaseModel]]  # Where sensors publish it.
    route: ClassVar[str]  # The last part of the gateway's route for publishing it.
    source_kind: ClassVar[Literal["path", "camera"]]  # What the gateway calls such a stream.
    classifier: ClassVar[str]  # The service whose stage can `classify` a cut recording.
    excerpts_needed: ClassVar[int]  # How many of a stream's last records `diagnose` looks at.

    @abstractmethod
    def make_example(
        self, label: str, name: str | None, recording: RecordingType, settings: StreamSettings
    ) -> StoredType:
        """Applies the settings to a cut recording, or raises an InputError that says why it cannot be an example."""

    @abstractmethod
    def check_example(self, example: StoredType, thoroughly: bool) -> None:
        """Raises an InputError if no model could be fitted to it. Slow checks are made only `thoroughly`."""

    def details(self, example: StoredType) -> dict[str, Any]:
        """The fields of an `ExampleSummary` that only this kind has."""
        return {}

    @abstractmethod
    def thumbnail(self, example: StoredType) -> Picture: ...

    @abstractmethod
    def event_kinds(self, library: "Library") -> set[str]:
        """The kinds of recognition to look for in such a recording, unless the user names one."""

    @abstractmethod
    def records(self, stream: str, recording: RecordingType, end: bool) -> Iterator[ProducerRecord]:
        """The records that publish a recording."""

    def count_samples(self, message: Any) -> int:
        """How many points or frames one of a recording's messages holds."""
        return 1

    def time_field(self, t: float) -> object:
        """The `t` of a message that has one sample, as a subscriber gets it."""
        return t

    @abstractmethod
    def runs(
        self, topic_partition: TopicAndPartition, records: Sequence[Record], stream: str, unit: TimeUnit | None
    ) -> Iterator[Run]:
        """A live stream's records as recordings again, oldest first. Records that the services refuse are left out."""

    @abstractmethod
    def is_moving(self, live: Any) -> BoolArray:
        """For each point or frame of a run's recording, whether something is moving then."""

    @abstractmethod
    def preview(self, live: Any, settings: StreamSettings) -> Picture:
        """The thumbnail of a run's recording. Raises an InputError if it has nothing to show."""

    @abstractmethod
    def excerpt(self, record: Record) -> Excerpt: ...

    @abstractmethod
    def diagnose(self, excerpts: list[Excerpt], settings: StreamSettings, library: "Library") -> Diagnosis:
        """Raises a ValueError if the stream's last record is invalid."""

    def count_lost(self, record: Record) -> int:
        """How many of a record's samples say that tracking was lost. It is called for every live record."""
        return 0


def rate_of(times: Sequence[float]) -> float | None:
    """Samples a second since the clock last went back, or None if no time has passed.

    >>> rate_of([7.0, 0.0, 0.1, 0.2]), rate_of([3.0, 3.0])
    (10.0, None)
    """
    run = times[max((i for i in range(1, len(times)) if times[i] < times[i - 1]), default=0) :]
    return float(f"{(len(run) - 1) / (run[-1] - run[0]):.3g}") if run and run[-1] - run[0] >= MIN_TICK_S else None


def parse_excerpts(excerpts: list[Excerpt], parse: Callable[[Excerpt], Parsed]) -> Iterator[Parsed]:
    """Skips invalid excerpts, except that an error in the last one is raised."""
    for excerpt in excerpts[:-1]:
        with suppress(ValueError):
            yield parse(excerpt)
    yield from map(parse, excerpts[-1:])
