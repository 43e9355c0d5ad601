"""The associator's stage: it reads `recognitions`, and writes the facts that each one recalls to `associations`.

A recognized object cues the memory forward, with its color and its shape. A gesture or an action cues it backward,
with its label. Nothing is written if the cue recalls no fact.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

from kinestream.library.library import Library
from kinestream.stage import Item, Options, Output, Refusal, Stage
from kinestream.stages.associator.memory import FactMemory
from kinestream_schemas.associations import Association, Recalled, association_id
from kinestream_schemas.limits import MAX_NAME_LENGTH, MAX_RECALLED
from kinestream_schemas.recognitions import Recognition


@dataclass(slots=True)
class AssociatorState:
    """The state is empty, because a recall does not depend on earlier records."""


class Associator(Stage[Recognition, AssociatorState]):
    name = "associator"
    uses = frozenset({"fact"})
    state_type = AssociatorState

    def __init__(self, library: Library, options: Options) -> None:
        super().__init__(library, options)
        self.memory = FactMemory(library.facts.values())
        # Caching a bound method would make a reference cycle, which would keep a replaced stage's memory alive.
        self._cached_recall = lru_cache(maxsize=2000)(partial(_recall, self.memory))

    def read(self, item: Item[Recognition, AssociatorState]) -> list[Output]:
        event, forward = item.value, item.value.kind == "object"
        cue = (event.color, event.shape, None) if forward else (None, None, event.label)
        if not any(cue):
            return [Refusal("an object needs a color or a shape, and a movement a label")]
        if max(len(text or "") for text in (event.id, event.label, *cue)) > MAX_NAME_LENGTH:
            return [Refusal(f"its id, label, color and shape may have up to {MAX_NAME_LENGTH} characters")]
        if not (recalled := self._cached_recall(*cue)):
            return []
        association = Association(
            id=association_id(event.id),
            stream=item.stream,
            cause=event.id,
            label=event.label,
            direction="forward" if forward else "backward",
            recalled=recalled,
            library=self.library.version,
            received=item.received,
        )
        return [association]


def _recall(memory: FactMemory, color: str | None, shape: str | None, action: str | None) -> list[Recalled]:
    return list(islice(memory.recall(None, color, shape, action), MAX_RECALLED))
