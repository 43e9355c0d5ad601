"""The rules for stream ids, labels and the patterns that match them."""

from fnmatch import fnmatchcase
from typing import Annotated
from unicodedata import normalize

from pydantic import AfterValidator, StringConstraints

from kinestream_schemas.limits import MAX_NAME_LENGTH

BACKGROUND = "none"  # Examples with this label teach what must not fire.
# A service that derives a stream from a sensor's adds one of these to the sensor's id.
OBJECT_SUFFIX = ":object"  # The tracker's path of the object in front of a camera.
DERIVED_SUFFIXES = (OBJECT_SUFFIX,)


def check_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"needs 1 to {MAX_NAME_LENGTH} characters, not {len(name)}")
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
        raise ValueError("may not hold control characters")
    return name


def check_stream_id(stream: str) -> str:
    if "/" in stream:
        raise ValueError("may not hold '/'")
    check_name(stream.removesuffix(derived_suffix(stream)) or stream)
    return stream


def derived_suffix(name: str) -> str:
    """The suffix that marks a stream id or pattern as that of a derived stream, or "" for a sensor's own.

    >>> derived_suffix("desk:object"), derived_suffix("desk")
    (':object', '')
    """
    return next((suffix for suffix in DERIVED_SUFFIXES if name.endswith(suffix)), "")


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def matches_pattern(name: str, pattern: str) -> bool:
    """`*` stands for any text and `?` for one character. Every other character stands for itself.

    >>> matches_pattern("site-12", "site-*"), matches_pattern("site-12", "site-?"), matches_pattern("a[1]", "?[1]")
    (True, False, True)
    """
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def as_label(name: str) -> str:
    """The label that a name is stored as: without surrounding spaces, and with `None` or `NONE` as `none`."""
    return BACKGROUND if name.strip().lower() == BACKGROUND else name.strip()


def normalize_name(name: str) -> str:
    """The form in which the names in facts are compared.

    >>> normalize_name(" Light  Grey")
    'light gray'
    """
    return " ".join("gray" if word == "grey" else word for word in normalize("NFKC", name).casefold().split())


Name = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(check_name)]
