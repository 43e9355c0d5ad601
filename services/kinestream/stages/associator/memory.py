"""Facts in two BAMs that share the object layer: look ↔ object ↔ action."""

from collections.abc import Iterable, Iterator
from hashlib import shake_256

import numpy as np

from kinestream.arrays import Float32Array
from kinestream.errors import InputError
from kinestream.stages.associator.bam import SpikingBAM, identity
from kinestream.stages.associator.sides import Side, Volley
from kinestream_schemas.associations import Recalled
from kinestream_schemas.library import Fact
from kinestream_schemas.names import folded

NEURONS = 1024  # in each field

Names = tuple[str | None, ...]


class Layer:
    """A layer whose patterns stand for names, one in each field."""

    def __init__(self, *fields: str) -> None:
        self._fields, self._side = fields, Side((len(fields), NEURONS), len(fields))
        self._names: dict[bytes, Names] = {}

    def learn(self, *names: str | None) -> Float32Array:
        """Their pattern. The first spelling that is learned is the one that is read back."""
        pattern = self._pattern(names)
        self._names.setdefault(identity(self._side.encode(pattern)), names)
        return pattern

    def cue(self, *names: str | None) -> Volley | None:
        return self._side.encode(self._pattern(names)) if any(names) else None

    def read(self, volley: Volley | None) -> Names:
        return self._names[identity(volley)] if volley else (None,) * len(self._fields)

    def _pattern(self, names: Names) -> Float32Array:
        pattern = np.full(self._side.shape, np.nan, np.float32)
        for row, field, name in zip(pattern, self._fields, names, strict=True):
            if name:
                digest = shake_256(f"{field}/{folded(name)}".encode(errors="replace")).digest(NEURONS // 8)
                row[:] = np.unpackbits(np.frombuffer(digest, np.uint8))
        return pattern


class Memory:
    def __init__(self, facts: Iterable[Fact]) -> None:
        self._looks, self._objects, self._actions = Layer("color", "shape"), Layer("object"), Layer("action")
        self._seen, self._used = SpikingBAM(fields=(2, 1)), SpikingBAM()
        for fact in facts:
            thing = self._objects.learn(fact.object)
            if fact.color or fact.shape:
                self._seen.add(self._looks.learn(fact.color, fact.shape), thing)
            if fact.action:
                self._used.add(thing, self._actions.learn(fact.action))

    def recall(
        self, object: str | None = None, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> Iterator[Recalled]:
        """What fits every cue that is given, best first."""
        look, thing, deed = self._looks.cue(color, shape), self._objects.cue(object), self._actions.cue(action)
        if not (look or thing or deed):
            raise InputError("give a cue: an object, a color, a shape or an action")
        for seen, found, done, score in self._forward(look, thing, deed) if look else self._backward(thing, deed):
            (color, shape), (name,), (action,) = (
                self._looks.read(seen),
                self._objects.read(found),
                self._actions.read(done),
            )
            yield Recalled(object=name or "", color=color, shape=shape, action=action, score=round(score, 3))

    def _forward(self, look: Volley, thing: Volley | None, deed: Volley | None) -> Iterator["_Chain"]:
        for seen, found, score in self._seen.fire(look, thing):
            deeds: list[Volley | None] = [firing.y for firing in self._used.fire(found, deed)]
            yield from ((seen, found, done, score) for done in deeds or ([] if deed else [None]))

    def _backward(self, thing: Volley | None, deed: Volley | None) -> Iterator["_Chain"]:
        firings = self._used.fire(thing, deed)
        for found, done, score in firings:
            looks: list[Volley | None] = [firing.x for firing in self._seen.fire(y=found)]
            yield from ((seen, found, done, score) for seen in looks or [None])
        if not (firings or deed):
            yield from ((seen, found, None, score) for seen, found, score in self._seen.fire(y=thing))


_Chain = tuple[Volley | None, Volley, Volley | None, float]  # a look, an object, an action, and the score
