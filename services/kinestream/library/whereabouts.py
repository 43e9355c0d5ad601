"""A data folder remembers the broker that `up` last used, so nobody teaches one library while services read another."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from kinestream.errors import about
from kinestream_schemas.topics import DEFAULT_PREFIX

FILE_NAME = "broker.json"


class Whereabouts(BaseModel):
    broker: str | None = None  # None: the folder's own library
    prefix: str = DEFAULT_PREFIX
    security: dict[str, str | bool] = {}  # its flags for TLS and SASL, but never the password
    url: str | None = None  # of its gateway

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (file := folder / FILE_NAME).exists():
            return cls()
        with about(f"cannot read {file}; delete it"):
            return cls.model_validate_json(file.read_bytes())

    def write(self, folder: Path) -> None:
        draft = folder / f"{FILE_NAME}.new"
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(folder / FILE_NAME)
