"""Dotted names, such as `data.position.0`, lead into nested JSON. Files and the bridge share them."""

from collections.abc import Iterator
from typing import Any

ABSENT = object()  # The value of a field that a document does not have.
MAX_VECTOR_LENGTH = 16  # An array up to this long may be one value, such as a position or a 4 by 4 matrix.


def field_at(node: Any, name: str) -> Any:
    """Follows a dotted name into a document.

    A null along the way, as for a position that was lost, gives null. In an array of objects, a name gives the list of
    that field's values.
    """
    if isinstance(node, dict) and name in node:
        return node[name]
    step, dot, rest = name.partition(".")
    if isinstance(node, list) and not step.isdecimal():
        column = [field_at(item, name) for item in node]
        return ABSENT if not column or any(item is ABSENT for item in column) else column
    if isinstance(node, list) and int(step) < len(node):
        inner = node[int(step)]
    elif isinstance(node, dict) and step in node:
        inner = node[step]
    else:
        return ABSENT
    return field_at(inner, rest) if dot and inner is not None else inner


def names_in(node: Any, longest_indexed: int, prefix: str = "") -> Iterator[str]:
    """The names that `field_at` can follow. An array is entered by index, unless it is longer than `longest_indexed`.

    >>> list(names_in({"at": [1, 2], "path": [{"x": 1}, {"x": 2}, {"x": 3}]}, 2))
    ['at.0', 'at.1', 'path.x']
    """
    if isinstance(node, dict):
        for key, inner in node.items():
            yield from names_in(inner, longest_indexed, f"{prefix}{key}.")
    elif isinstance(node, list) and 0 < len(node) <= longest_indexed:
        for index, inner in enumerate(node):
            yield from names_in(inner, longest_indexed, f"{prefix}{index}.")
    elif isinstance(node, list) and node and isinstance(node[0], dict):
        yield from names_in(node[0], MAX_VECTOR_LENGTH, prefix)
    else:
        yield prefix.removesuffix(".")
