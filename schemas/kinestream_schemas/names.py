"""Stream ids and labels."""

from fnmatch import fnmatchcase
from typing import Annotated
from unicodedata import normalize

from pydantic import AfterValidator, StringConstraints

from kinestream_schemas.limits import MAX_NAME_LENGTH

BACKGROUND = "none"  # the label that teaches what must not fire
OBJECT_ENDING = ":object"  # the tracker adds it to a camera's id


def check_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"needs 1 to {MAX_NAME_LENGTH} characters, not {len(name)}")
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        raise ValueError("may not hold control characters")
    return name


def check_stream_id(stream: str) -> str:
    if "/" in stream:
        raise ValueError("may not hold '/'")
    check_name(stream.removesuffix(OBJECT_ENDING) or stream)
    return stream


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def matches_pattern(name: str, pattern: str) -> bool:
    """`*` stands for any text and `?` for one character. Every other character stands for itself.

    >>> matches_pattern("site-12", "site-*"), matches_pattern("site-12", "site-?"), matches_pattern("a[1]", "?[1]")
    (True, False, True)
    """
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def as_label(name: str) -> str:
    """Background is `none` in any case."""
    return BACKGROUND if name.strip().lower() == BACKGROUND else name.strip()


def folded(name: str) -> str:
    """The form in which the names in facts are compared.

    >>> folded(" Light  Grey")
    'light gray'
    """
    return " ".join("gray" if word == "grey" else word for word in normalize("NFKC", name).casefold().split())


Name = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(check_name)]
