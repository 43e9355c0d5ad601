"""Runs one stream through a chain of stages, with no broker."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from kinestream.errors import CannotFireWarning, InputError
from kinestream.stage import Crash, Item, Notice, Refusal, Stage


class Replay:
    """What a service would send as a dead letter is raised or warned."""

    def __init__(self, stream: str, stages: Sequence[Stage[Any, Any]]) -> None:
        self._stream, self._stage, self._state = stream, stages[0], stages[0].state_type()
        self._next = Replay(stream + self._stage.ending, stages[1:]) if stages[1:] else None

    def feed(self, value: BaseModel) -> Iterator[BaseModel]:
        """What the last stage writes for it."""
        for output in self._stage.process([Item(self._stream, value, self._state)])[0]:
            if isinstance(output, Crash):
                raise output.error
            if isinstance(output, Refusal):
                raise InputError(output.reason)
            if isinstance(output, Notice):
                warnings.warn(f"{self._stream}: {output.reason}", CannotFireWarning, stacklevel=2)
            elif self._next:
                yield from self._next.feed(output)
            else:
                yield output
