"""How a stream's state is stored, and how a snapshot from an earlier release is brought up to date.

A snapshot has two numbers. `format` is that of the envelope and the runtime's own fields. `version` is that of the
stage's state, and rises with each of the stage's `migrations`.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from kinestream.errors import BrokerError
from kinestream.runtime.streams import Stream
from kinestream.stage import Stage

SNAPSHOT_FORMAT = 2  # Format 2 added `version` and `Stream.lead_s`.


class SnapshotCodec:
    """Turns one stage's streams into JSON snapshots, and back."""

    def __init__(self, stage: type[Stage[Any, Any]] | Stage[Any, Any]) -> None:
        self.version = 1 + len(stage.migrations)
        self._stage = stage
        self._adapter: TypeAdapter[Stream[Any]] = TypeAdapter(Stream[stage.state_type])  # type: ignore[name-defined]

    def dump(self, stream: Stream[Any]) -> bytes:
        stored = self._adapter.dump_json(stream)
        return b'{"format":%d,"version":%d,"stream":%b}' % (SNAPSHOT_FORMAT, self.version, stored)

    def load(self, snapshot: bytes) -> Stream[Any]:
        """Raises a BrokerError for a later release's snapshot, and a ValueError for anything else that does not fit."""
        document = from_json(snapshot)
        if not (isinstance(document, dict) and "format" in document):
            raise ValueError("it is not a snapshot")
        try:
            stored = self._migrated(document)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"a field is missing or has the wrong type: {error}") from error
        stream = self._adapter.validate_python(stored)
        # Pydantic would drop an unknown field, and give a missing one its default.
        if mismatch := next(_mismatches(stored, from_json(self._adapter.dump_json(stream))), None):
            raise ValueError(mismatch)
        return stream

    def _migrated(self, document: dict[str, Any]) -> Any:
        if document["format"] == 1:
            document["version"], document["stream"]["lead_s"] = 1, 0.0
        elif document["format"] != SNAPSHOT_FORMAT:
            raise BrokerError(
                f"a snapshot is in format {document['format']}, and this release reads format {SNAPSHOT_FORMAT}; "
                "upgrade Kinestream"
            )
        if not 1 <= document["version"] <= self.version:
            raise BrokerError(
                f"a snapshot of the {self._stage.name} has version {document['version']}, and this release reads "
                f"up to version {self.version}; upgrade Kinestream"
            )
        for migrate in self._stage.migrations[document["version"] - 1 :]:
            migrate(document["stream"]["state"])
        return document["stream"]


def _mismatches(stored: Any, loaded: Any, path: str = "") -> Iterator[str]:
    """Describes each field that only one of two JSON values has."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        for name in sorted(stored.keys() ^ loaded.keys()):
            yield f"the field {path}{name} is {'unknown' if name in stored else 'missing'}"
        for name in stored.keys() & loaded.keys():
            yield from _mismatches(stored[name], loaded[name], f"{path}{name}.")
    elif isinstance(stored, list) and isinstance(loaded, list):
        for one_stored, one_loaded in zip(stored, loaded, strict=False):
            yield from _mismatches(one_stored, one_loaded, path)
