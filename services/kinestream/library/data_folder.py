"""The layout of a data folder, which holds a library, saved models and perhaps a local Kafka's topics.

The folder also records the broker that `up` last used, so that other commands can find the same system.
"""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel

from kinestream.errors import InputError, error_context
from kinestream.library.private_files import atomic_write, make_private, make_private_folder
from kinestream_schemas.topics import DEFAULT_PREFIX, LIBRARY

LOCAL = "local"  # The name of the folder's own Kafka, as a broker.
# The patterns of all that Kinestream itself puts in a data folder.
OWN_NAMES = ("library*.sqlite*", "broker.json*", "up.lock", "kafka", "models", "superseded-*.json")


class SavedConnection(BaseModel):
    """How `up` last connected. Commands use it too, so nobody teaches one library while the services read another."""

    broker: str | None = None
    prefix: str = DEFAULT_PREFIX
    security: dict[str, str | bool] = {}  # The flags for TLS and SASL, but never the password.
    url: str | None = None  # The gateway's URL.
    has_own_library: bool = False  # False if it was saved when all of a folder's prefixes shared one library.

    @property
    def is_remote(self) -> bool:
        """Whether the services' library is a cluster's, and not the folder's."""
        return self.broker not in (None, LOCAL)


@dataclass(frozen=True)
class DataFolder:
    """Each prefix is a separate system, with its own library and models."""

    path: Path
    prefix: str = DEFAULT_PREFIX

    def __post_init__(self) -> None:
        check_prefix(self.prefix)

    @property
    def library_file(self) -> Path:
        return self.path / ("library.sqlite" if self.prefix == DEFAULT_PREFIX else f"library-{self.prefix}.sqlite")

    @property
    def has_library(self) -> bool:
        return self.library_file.exists() and self.library_file.stat().st_size > 0

    @property
    def models(self) -> Path:
        return self.path / "models" / ("" if self.prefix == DEFAULT_PREFIX else f"prefix-{self.prefix}")

    @property
    def kafka(self) -> Path:
        return self.path / "kafka"

    @property
    def kafka_lock(self) -> Path:
        """Whoever runs the folder's own Kafka holds this lock."""
        return self.kafka / "lock"

    @property
    def library_partition(self) -> Path:
        """Where the folder's own Kafka keeps the library topic."""
        return self.kafka / "topics" / f"{LIBRARY.under(self.prefix)}-0"

    def systems_on_kafka(self) -> list["DataFolder"]:
        """This folder under each prefix that has a library topic on its own Kafka."""
        suffix = f"{LIBRARY.under('')}-0"
        return [
            DataFolder(self.path, found.name.removesuffix(suffix)) for found in self.kafka.glob(f"topics/?*{suffix}")
        ]

    def owns(self, file: Path) -> bool:
        """Whether Kinestream keeps something of its own at this path."""
        file, folder = file.resolve(), self.path.resolve()
        return folder in file.parents and any(fnmatchcase(file.relative_to(folder).parts[0], n) for n in OWN_NAMES)

    def create(self) -> None:
        make_private_folder(self.path)
        self.make_private()

    def make_private(self) -> None:
        """Takes away other users' access to Kinestream's files, and to the folder too unless it holds other files."""
        if any(self.path.glob("library*.sqlite")) or (self.kafka / "topics").is_dir():
            own = {found for name in OWN_NAMES for found in self.path.glob(name)}
            for path in (*own, *([self.path] if own >= set(self.path.glob("*")) else [])):
                make_private(path)

    def saved_connection(self) -> SavedConnection:
        if not (file := self.path / "broker.json").exists():
            return SavedConnection()
        with error_context(f"cannot read {file}; delete it"):
            return SavedConnection.model_validate_json(file.read_bytes())

    def save_connection(self, connection: SavedConnection) -> None:
        with atomic_write(self.path / "broker.json") as draft:
            draft.write(connection.model_copy(update={"has_own_library": True}).model_dump_json().encode())


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
        raise InputError(f"the prefix {prefix!r} may hold only letters, digits, '.', '_' and '-'")
