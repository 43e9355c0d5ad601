"""Stores facts in two bidirectional associative memories that share a layer: appearance ↔ object ↔ action.

A fact links an object to its appearance, which is a color and a shape, and to an action. Each name is hashed to a
random binary pattern. A cue recalls objects from one memory, and each of those objects then cues the other memory.
"""

from collections.abc import Iterable, Iterator
from hashlib import shake_256
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Float32Array
from kinestream.errors import InputError
from kinestream.stages.associator.bam import SpikingBAM
from kinestream.stages.associator.bam_layer import BamLayer, Volley, volley_key
from kinestream_schemas.associations import Recalled
from kinestream_schemas.library import Fact
from kinestream_schemas.names import normalize_name

NEURONS_PER_NAME = 1024  # The number of bits to which a name is hashed.

Names = tuple[str | None, ...]  # One name for each field of a layer, or None where it is not known.


class NameCodec:
    """Converts between names and the patterns of one layer, which has a field for each kind of name."""

    def __init__(self, *fields: str) -> None:
        self._fields, self._layer = fields, BamLayer((len(fields), NEURONS_PER_NAME), len(fields))
        self._names: dict[bytes, Names] = {}

    def register(self, *names: str | None) -> Float32Array:
        """Returns the names' pattern, and remembers them for `names_of`. The first spelling of a name is kept."""
        pattern = self._pattern(names)
        self._names.setdefault(volley_key(self._layer.to_volley(pattern)), names)
        return pattern

    def cue(self, *names: str | None) -> Volley | None:
        """The names as spikes, or None if no name is given."""
        return self._layer.to_volley(self._pattern(names)) if any(names) else None

    def names_of(self, volley: Volley | None) -> Names:
        return self._names[volley_key(volley)] if volley else (None,) * len(self._fields)

    def _pattern(self, names: Names) -> Float32Array:
        pattern = np.full(self._layer.shape, np.nan, np.float32)
        for row, field, name in zip(pattern, self._fields, names, strict=True):
            if name:
                digest = shake_256(f"{field}/{normalize_name(name)}".encode(errors="replace")).digest(
                    NEURONS_PER_NAME // 8
                )
                row[:] = np.unpackbits(np.frombuffer(digest, np.uint8))
        return pattern


class _Chain(NamedTuple):
    """One answer, as the spikes of the three layers. An object may have no known appearance, or no known action."""

    appearance: Volley | None
    object: Volley
    action: Volley | None
    score: float  # The score in the memory that was cued first.


class FactMemory:
    def __init__(self, facts: Iterable[Fact]) -> None:
        self._appearances = NameCodec("color", "shape")
        self._objects = NameCodec("object")
        self._actions = NameCodec("action")
        self._appearance_bam = SpikingBAM(fields=(2, 1))  # Its pairs are (appearance, object).
        self._action_bam = SpikingBAM()  # Its pairs are (object, action).
        for fact in facts:
            object_pattern = self._objects.register(fact.object)
            if fact.color or fact.shape:
                self._appearance_bam.add(self._appearances.register(fact.color, fact.shape), object_pattern)
            if fact.action:
                self._action_bam.add(object_pattern, self._actions.register(fact.action))

    def recall(
        self, object: str | None = None, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> Iterator[Recalled]:
        """The combinations of object, appearance and action that match every given cue, best first."""
        appearance_cue = self._appearances.cue(color, shape)
        object_cue, action_cue = self._objects.cue(object), self._actions.cue(action)
        if appearance_cue:
            chains = self._forward(appearance_cue, object_cue, action_cue)
        elif object_cue or action_cue:
            chains = self._backward(object_cue, action_cue)
        else:
            raise InputError("give a cue: an object, a color, a shape or an action")
        for chain in chains:
            color, shape = self._appearances.names_of(chain.appearance)
            (name,), (action,) = self._objects.names_of(chain.object), self._actions.names_of(chain.action)
            yield Recalled(object=name or "", color=color, shape=shape, action=action, score=round(chain.score, 3))

    def _forward(
        self, appearance_cue: Volley, object_cue: Volley | None, action_cue: Volley | None
    ) -> Iterator[_Chain]:
        """Recalls objects from their appearance, and then the actions of each."""
        for appearance, found, score in self._appearance_bam.fire(appearance_cue, object_cue):
            actions = [firing.y for firing in self._action_bam.fire(found, action_cue)]
            yield from (_Chain(appearance, found, action, score) for action in actions)
            if not (actions or action_cue):
                yield _Chain(appearance, found, None, score)

    def _backward(self, object_cue: Volley | None, action_cue: Volley | None) -> Iterator[_Chain]:
        """Recalls objects from their name or their action, and then the appearances of each."""
        firings = self._action_bam.fire(object_cue, action_cue)
        for found, action, score in firings:
            appearances: list[Volley | None] = [firing.x for firing in self._appearance_bam.fire(y=found)]
            yield from (_Chain(appearance, found, action, score) for appearance in appearances or [None])
        if not (firings or action_cue):  # An object that has no action is only in the other memory.
            for appearance, found, score in self._appearance_bam.fire(y=object_cue):
                yield _Chain(appearance, found, None, score)
