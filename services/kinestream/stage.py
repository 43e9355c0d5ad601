"""The one interface between a service's logic and whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel

from kinestream.library.contents import Library
from kinestream_schemas.topics import Topic

Value = TypeVar("Value", bound=BaseModel)
State = TypeVar("State")

MODELS_FOLDER = "models"  # in a data folder


@dataclass(slots=True)
class Item(Generic[Value, State]):
    """A record, with the state of its stream. Items of one stream share that state."""

    stream: str
    value: Value
    state: State
    received: float | None = None  # the Kafka time of the sensor record behind it; None offline
    ticket: int = -1  # by which a stage can ask for the record again; see `Stage.tickets`
    rejected: int = 0  # candidates in it that the stage turned down, as the stage counts them


@dataclass(frozen=True)
class Options:
    """What the operator chose when the services were started."""

    method: str = "fused"  # the matcher's preset
    saliency: str = "dinov2"  # the detector's plug-in: that, "contrast", or an ONNX file
    provider: str = "cpu"  # where onnxruntime runs it
    models: Path | None = None  # a folder in which a model that is slow to fit is kept for the next process
    max_lag_s: float | None = None  # a service that is behind skips frames older than this


@dataclass(frozen=True, slots=True)
class Refusal:
    """The record cannot be used. Its stream's state is as it was."""

    reason: str


@dataclass(frozen=True, slots=True)
class Notice:
    """The record was read, but its stream cannot fire."""

    reason: str


@dataclass(frozen=True, slots=True)
class Crash:
    """A bug. The stream's state, which it may have left half changed, is that of a new stream."""

    error: Exception


Fault = Refusal | Notice | Crash
Output = BaseModel | Fault


class Stage(ABC, Generic[Value, State]):
    """A service's logic: plain code that knows no Kafka, clock or metrics.

    A stage is built from one library and never changes. Building may take seconds, and runs off the
    streams' path; a new library means a new stage, which carries on with the old one's states.

    Outputs may depend only on the library, the state and the records: never on how records were grouped
    into batches, and, for events, not on how points were cut into records. A record's fault is returned as
    a `Refusal`. Anything raised is a bug, which costs that record and its stream's state.
    """

    name: ClassVar[str]
    reads: ClassVar[Topic[BaseModel]]
    writes: ClassVar[Topic[BaseModel]]
    ending: ClassVar[str] = ""  # added to a stream's id, in what it writes
    uses: ClassVar[frozenset[str]]  # the kinds of library entry that it needs
    most_streams: ClassVar[int] = 25_000  # in one partition
    gather_s: ClassVar[float] = 0.0  # how long its records may wait for each other, when there are many
    state_type: type[State]  # a dataclass that pydantic can store; with no arguments, a new stream's state

    def __init__(self, library: Library, options: Options) -> None:
        self.library = library

    def relearned(self, library: Library, options: Options) -> Self:
        """The stage for another library. It shares this one's model if nothing that it uses has changed."""
        if not library.agrees_with(self.library, self.uses):
            return type(self)(library, options)
        stage = copy(self)
        stage.library = library
        return stage

    @abstractmethod
    def read(self, item: Item[Value, State]) -> list[Output]:
        """One record's outputs. The state is updated in place."""

    def process(self, batch: Sequence[Item[Value, State]]) -> list[list[Output]]:
        """Each item's outputs, in order."""
        outputs = []
        for item in batch:
            try:
                outputs.append(self.read(item))
            except Exception as error:
                self.reset(item.state)
                outputs.append([Crash(error)])
        return outputs

    def reset(self, state: State) -> None:
        fresh: Any = self.state_type()
        for field in fields(fresh):
            setattr(state, field.name, getattr(fresh, field.name))

    def awaits(self, state: State) -> bool:
        """Whether the service before this one still owes the stream something, however long it may be down."""
        return False

    def settle(self, stream: str, state: State) -> list[BaseModel]:
        """The stream's sensor fell silent: decide what later points might have extended."""
        return []

    def tickets(self, state: State) -> list[int]:
        """The records that a state from a snapshot needs again, because a snapshot never holds pixels."""
        return []

    def restore(self, stream: str, state: State, values: Sequence[Value] | None) -> None:
        """Completes such a state from those records, or does without if they have expired."""
        return
