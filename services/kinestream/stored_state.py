"""Helps a stage to store its streams' states: to leave pixels out, and to bring an older state up to date.

A migration is a function that changes a state's JSON in place, from one version to the next.
"""

from collections.abc import Callable
from typing import Any

from pydantic import Field, GetPydanticSchema

Json = dict[str, Any]
Migration = Callable[[Json], None]


def rename(node: Json | None, **new_names: str) -> None:
    """Renames fields of a JSON object, each given as `old="new"`. A null is left alone, and a missing field raises.

    >>> rename(state := {"trail": 1, "run": 2}, trail="buffer")
    >>> state
    {'run': 2, 'buffer': 1}
    """
    if node is not None:
        node.update({new: node.pop(old) for old, new in new_names.items()})


# A field of the type `Annotated[SomeType, *UNSTORED]` is left out of snapshots, so it needs a default. This is for
# pixels, which `Stage.restore` fills in again from the input topic.
# The first part stops pydantic from building a schema for the type, which it cannot do for an array.
UNSTORED = (GetPydanticSchema(lambda _, handler: handler(Any)), Field(exclude=True))
