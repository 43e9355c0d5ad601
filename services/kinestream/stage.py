"""The one interface between a service's logic and the runtime that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel

from kinestream.library.library import Library
from kinestream.stored_state import Migration

Value = TypeVar("Value", bound=BaseModel)
State = TypeVar("State")


@dataclass(slots=True)
class Item(Generic[Value, State]):
    """A record, with the state of its stream. Items of one stream share that state."""

    stream: str
    value: Value
    state: State
    received: float | None = None  # The Kafka time of the sensor record behind it. It is None offline.
    offset: int = -1  # A stage can ask for the record again by this; see `Stage.offsets_to_replay`.

    # A stage may fill in these two, to tell the runtime about the record.
    rejected: int = 0  # How many candidates in it were turned down, for the metrics.
    span_s: float | None = None  # How far it moved its sensor's clock. This decides when the sensor counts as silent.


@dataclass(frozen=True)
class Options:
    """What the operator chose when the services were started."""

    method: str = "fused"  # The matcher's preset.
    saliency: str = "dinov2"  # How the detector finds objects: "dinov2", "contrast", or an ONNX file.
    provider: str = "cpu"  # Where onnxruntime runs that model.
    models: Path | None = None  # The folder in which a model that is slow to fit is kept for the next process.
    max_lag_s: float | None = None  # A service that is behind skips frames that are older than this.


@dataclass(frozen=True, slots=True)
class Keyed:
    """A record to write under another stream's id than that of the record that was read."""

    stream: str
    value: BaseModel


@dataclass(frozen=True, slots=True)
class Refusal:
    """The record is invalid, and becomes a dead letter. Its stream's state is unchanged."""

    reason: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """The record was read, but its stream cannot fire. The reason is reported as a dead letter."""

    reason: str


@dataclass(frozen=True, slots=True)
class StageError:
    """The stage raised an exception, which is a bug. The stream starts again with a new state."""

    error: Exception


Written = BaseModel | Keyed  # A model goes to whichever of the service's output topics carries that model.
Fault = Refusal | Diagnostic | StageError
Output = Written | Fault


class Stage(ABC, Generic[Value, State]):
    """A service's logic: plain code that knows no Kafka, clock or metrics. `registry.py` names its topics.

    A stage is built from one library and never changes. Building may take seconds, so it happens while the old stage
    is still serving. The new stage then carries on with the old one's states.

    Outputs may depend only on the library, the state and the records. They may not depend on how records were grouped
    into batches, and events may not depend on how points were cut into records. Return a `Refusal` for an invalid
    record. Anything that is raised is a bug, which costs that record and its stream's state.
    """

    name: ClassVar[str]  # As in the registry. It also names the consumer group and the state topic.
    uses: ClassVar[frozenset[str]]  # The kinds of library entry that it needs.
    max_streams: ClassVar[int] = 25_000  # How many streams' states one partition may hold.
    linger_s: ClassVar[float] = 0.0  # Under load, the broker may hold a fetch this long to make a larger batch.

    # A dataclass that pydantic can store. Called with no arguments, it gives a new stream's state.
    state_type: type[State]
    # Each brings a stored state from one version to the next, starting at 1. Add one whenever a stored field changes.
    migrations: ClassVar[Sequence[Migration]] = ()

    def __init__(self, library: Library, options: Options) -> None:
        self.library = library

    def with_library(self, library: Library, options: Options) -> Self:
        """The stage for another library. It shares this one's model if it can."""
        if not self.can_keep_model(library):
            return type(self)(library, options)
        stage = copy(self)
        stage.library = library
        return stage

    def can_keep_model(self, library: Library) -> bool:
        """Whether another library would give the same model. By default, whether no entry that it uses has changed."""
        return library.agrees_with(self.library, self.uses)

    @abstractmethod
    def read(self, item: Item[Value, State]) -> list[Output]:
        """One record's outputs. The state is updated in place."""

    def process(self, batch: Sequence[Item[Value, State]]) -> list[list[Output]]:
        """Each item's outputs, in order. This never raises."""
        outputs = []
        for item in batch:
            try:
                outputs.append(self.read(item))
            except Exception as error:
                outputs.append([StageError(error), *self.restart(item.stream, item.state)])
        return outputs

    def split(self, stream: str, value: Value) -> Iterable[Value]:
        """Cuts a record that is slow to read into pieces, so that other streams can take turns between them."""
        return [value]

    def restart(self, stream: str, state: State) -> list[Written]:
        """Resets a state that a crash may have left half changed, and returns the stream's `closing_records`."""
        closing = self.closing_records(stream, state)
        fresh: Any = self.state_type()
        for field in fields(fresh):
            setattr(state, field.name, getattr(fresh, field.name))
        return closing

    def closing_records(self, stream: str, state: State) -> list[Written]:
        """What to write when a stream's state is lost, so that the next service does not wait for it for ever."""
        return []

    def has_pending(self, state: State) -> bool:
        """Whether the stream is waiting for more from the service before this one. Such a stream never expires."""
        return False

    def flush(self, stream: str, state: State) -> list[Written]:
        """The stream's sensor has fallen silent, so decide what later records might have extended."""
        return []

    def offsets_to_replay(self, state: State) -> list[int]:
        """The input records that a state from a snapshot needs again, because a snapshot never holds pixels."""
        return []

    def restore(self, stream: str, state: State, values: Sequence[Value] | None) -> None:
        """Completes such a state from those records. `values` is None if they have expired."""
        return
