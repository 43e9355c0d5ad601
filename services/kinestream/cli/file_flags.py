"""The flags of the commands that read recordings from files, and of `stream set`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from kinestream.cli.flags import TimeUnitFlag, field_names, flag
from kinestream.cli.terminal import print_status
from kinestream.errors import InputError, error_context
from kinestream.files.reader import FileReader
from kinestream_schemas.library import StreamSettings


def _only_files(files: list[Path]) -> list[Path]:
    """Refuses a camera's URL. The error for a missing file would otherwise quote it, with its password."""
    if any(file.parts and file.parts[0].lower() in ("rtsp:", "rtsps:", "http:", "https:") for file in files):
        raise InputError("this reads files; for a camera, use `kinestream publish` and `kinestream tail`")
    return files


Files = Annotated[
    list[Path],
    typer.Argument(
        help="Tables of t, x, y and optionally z; videos; or folders of images.", metavar="FILE", callback=_only_files
    ),
]
StreamId = Annotated[str | None, flag("--stream", "The stream id. [default: the file's name]", metavar="ID")]


@dataclass(frozen=True)
class SettingFlags:
    y_down: Annotated[bool | None, flag("--y-down/--y-up", "y grows downward, as on a screen.")] = None
    mirror: Annotated[bool | None, flag("--mirror/--no-mirror", "Swap left and right.")] = None
    aspect: Annotated[float | None, flag("--aspect", "Width / height, when x and y each run 0..1.")] = None
    time_unit: TimeUnitFlag = None
    dead_zone: Annotated[float | None, flag("--dead-zone", "A move this small is no move.")] = None
    max_gap: Annotated[float | None, flag("--max-gap", "Seconds with no point that break a path. [default: 2]")] = None

    def settings(self) -> StreamSettings:
        with error_context("a flag is out of range"):
            return StreamSettings(**{name: getattr(self, name) for name in StreamSettings.model_fields})


@dataclass(frozen=True)
class FileFlags(SettingFlags):
    fields: Annotated[str | None, flag("--fields", "Which columns to read, as in x=x8,y=y8.")] = None
    fps: Annotated[float | None, flag("--fps", "Frames a second, for a file or a folder of images with no times.")] = (
        None
    )

    def reader(self) -> FileReader:
        return FileReader(field_names(self.fields), self.fps, self.time_unit, on_note=print_status)
