"""Runs one recording through several services' stages, with no broker. `Engine` recognizes with this."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from kinestream.errors import CannotFireWarning, InputError
from kinestream.registry import SERVICES
from kinestream.stage import Diagnostic, Item, Keyed, Refusal, Stage, StageError


class LocalPipeline:
    """What a service would report as a dead letter is raised here, or given as a warning."""

    def __init__(self, stages: Sequence[Stage[Any, Any]]) -> None:
        # For each type of record, the stages that read it, each with its streams' states.
        self._readers: dict[type, list[tuple[Stage[Any, Any], dict[str, Any]]]] = {}
        for stage in stages:
            readers = self._readers.setdefault(SERVICES[stage.name].input.model, [])
            readers.append((stage, defaultdict(stage.state_type)))

    def feed(self, stream: str, value: BaseModel) -> Iterator[BaseModel]:
        """Passes a record from stage to stage, and yields the resulting records that none of the stages reads."""
        for stage, states in self._readers.get(type(value), ()):
            for output in stage.process([Item(stream, value, states[stream])])[0]:
                if isinstance(output, StageError):
                    raise output.error
                if isinstance(output, Refusal):
                    raise InputError(output.reason)
                if isinstance(output, Diagnostic):
                    warnings.warn(f"{stream}: {output.reason}", CannotFireWarning, stacklevel=2)
                    continue
                key, record = (output.stream, output.value) if isinstance(output, Keyed) else (stream, output)
                yield from self.feed(key, record) if type(record) in self._readers else [record]
