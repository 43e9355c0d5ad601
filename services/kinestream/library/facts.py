"""Facts as users give them."""

from kinestream.errors import error_context
from kinestream_schemas.library import Fact
from kinestream_schemas.names import folded


def make_fact(object: str, color: str | None, shape: str | None, action: str | None) -> Fact:
    with error_context("the fact"):
        return Fact(object=object, color=color, shape=shape, action=action)


def says(fact: Fact, *names: str | None) -> bool:
    """Whether it has this object, color, shape and action, as far as they are given."""
    return all(name is None or folded(name) == folded(word) for name, word in zip(names, fact.words, strict=True))
