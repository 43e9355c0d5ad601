"""Makes a fact from the words that a user gave, and matches stored facts against such words."""

from kinestream.errors import error_context
from kinestream_schemas.library import Fact
from kinestream_schemas.names import normalize_name


def make_fact(object: str, color: str | None, shape: str | None, action: str | None) -> Fact:
    with error_context("the fact"):
        return Fact(object=object, color=color, shape=shape, action=action)


def fact_matches(fact: Fact, *names: str | None) -> bool:
    """Whether the fact has this object, color, shape and action. A name that is None matches anything."""
    return all(
        name is None or normalize_name(name) == normalize_name(word)
        for name, word in zip(names, fact.words, strict=True)
    )
