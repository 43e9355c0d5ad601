"""`inspect`: prints how a file is read, with no system running and nothing taught."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from kinestream.cli.file_flags import FileFlags, Files, StreamId
from kinestream.cli.flags import TargetFlags
from kinestream.cli.library import read_library
from kinestream.cli.terminal import result
from kinestream.errors import error_context
from kinestream.files.media import has_pictures
from kinestream.files.summary import Summary, summarize_path, summarize_video
from kinestream.library.library import Library


def inspect(files: Files, reading: FileFlags, connection: TargetFlags, stream: StreamId = None) -> None:
    library = read_library(connection).with_overrides(reading.settings())
    for file in files:
        for summary in _summaries(file, reading, stream, library):
            fields = {name: value for name, value in asdict(summary).items() if value is not None}
            result({"file": str(file)} | fields, "\n".join(summary.lines()))


def _summaries(file: Path, reading: FileFlags, stream: str | None, library: Library) -> Iterator[Summary]:
    """A table is split by its labels too, as `teach` splits it, unless one stream is asked for."""
    reader = reading.reader()
    if has_pictures(file):
        yield summarize_video(reader.open_video_stream(file, stream))
        return
    with reader.open_streams(file, stream) if stream else reader.open_labelled(file) as paths, error_context(str(file)):
        yield from (summarize_path(path, library.settings_for(path.stream_id)) for path in paths)
