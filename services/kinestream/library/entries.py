"""An entry's key, digest and stored JSON, and the checks that it must pass on its way into or out of a store."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from shlex import quote
from typing import NamedTuple

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from kinestream.errors import LibraryError, error_context, explain
from kinestream.recordings import BY_KIND
from kinestream_schemas.library import LIBRARY_FORMAT, Entry, Fact, LabelRule, MovementTable, StreamRule
from kinestream_schemas.names import normalize_name

MOVEMENTS_KEY = "movements/table"  # A library has at most one movement table.

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_LABEL_FIELD = re.compile(rb'"label":("(?:[^"\\]|\\.)*")')
_LABEL_WITHIN_BYTES = 2000  # The label is an example's second field, so the search need not go through its data.

log = logging.getLogger(__name__)


class Unusable(NamedTuple):
    """A stored entry that is damaged, or that no service could learn from. It can only be listed and forgotten."""

    reason: str
    label: str | None = None  # If that much of it can be read.


def digest(entry: Entry) -> str:
    """A hash of the content. An example's name is left out, so that one recording is stored once."""
    return _hash(entry.model_dump_json(exclude={"name"}, exclude_none=True).encode())


def key_of(entry: Entry, known_digest: str | None = None) -> str:
    """`<kind>/<identity>`. An entry replaces the one that has the same key."""
    if isinstance(entry, MovementTable):
        return MOVEMENTS_KEY
    if isinstance(entry, LabelRule):
        return label_key(entry.label)
    return f"{entry.kind}/{entry.pattern if isinstance(entry, StreamRule) else known_digest or digest(entry)}"


def label_key(label: str) -> str:
    return f"label/{label}"


def kind_of(key: str) -> str:
    return key.partition("/")[0]


def identity_of(key: str) -> str:
    return key.partition("/")[2]


def dump_entry(entry: Entry) -> bytes:
    return entry.model_dump_json(exclude_none=True).encode()


def load_entry(key: str, stored: bytes, stored_digest: str) -> Entry | Unusable:
    """Parses and verifies a stored entry. It never raises, so one bad entry does not cost the whole library."""
    try:
        entry = _ENTRY.validate_json(stored)
        # The stored bytes are hashed, and not the entry, in case a later pydantic writes numbers in another way.
        nameless = stored.replace(b',"name":' + to_json(getattr(entry, "name", None)), b"", 1)
        is_intact = stored_digest == _hash(nameless) or stored_digest == digest(entry)
        if not is_intact or key != key_of(entry, stored_digest):
            raise ValueError("it has changed since it was stored, so it is damaged")
        check_entry(entry, thoroughly=False)
    except ValueError as error:
        return Unusable(explain(error), _label_in(stored))
    return entry


def check_entry(entry: Entry, thoroughly: bool) -> None:
    """Makes the checks that an entry's schema cannot, so that any entry that passes can be learned from.

    A new entry is checked `thoroughly`. A stored one skips the slow checks, because its digest shows that it has not
    changed since it passed them.
    """
    if modality := BY_KIND.get(entry.kind):
        modality.check_example(entry, thoroughly)


def warn_about(unusable: Mapping[str, Unusable], already_known: Mapping[str, Unusable]) -> None:
    """Logs a warning for each entry that has newly been found unusable."""
    for key in unusable.keys() - already_known.keys():
        advice = f"remove it with `kinestream library forget {quote(key)}`"
        log.warning("Leaving out the library's %s: %s; %s", key, unusable[key].reason, advice)


def check_format(found: object, where: str) -> None:
    if isinstance(found, int) and found > LIBRARY_FORMAT:
        raise LibraryError(
            f"{where} is in library format {found}, and this release reads format {LIBRARY_FORMAT}; upgrade Kinestream"
        )


def _hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _label_in(stored: bytes) -> str | None:
    """Finds the label in JSON that may be damaged, so that the entry can be listed and forgotten under it."""
    with suppress(ValueError):
        if found := _LABEL_FIELD.search(stored[:_LABEL_WITHIN_BYTES]):
            return str(from_json(found[1]))
    return None


def make_fact(object: str, color: str | None, shape: str | None, action: str | None) -> Fact:
    with error_context("the fact"):
        return Fact(object=object, color=color, shape=shape, action=action)


def fact_matches(fact: Fact, *names: str | None) -> bool:
    """Whether the fact has this object, color, shape and action. A name that is None matches anything."""
    return all(
        name is None or normalize_name(name) == normalize_name(word)
        for name, word in zip(names, fact.words, strict=True)
    )
