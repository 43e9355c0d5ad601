"""Opens users' files as streams or as labelled recordings, the way that every command does.

A recording's stream id decides whose settings apply to it, so the rule that names it is written only here.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kinestream.errors import InputError, error_context
from kinestream.files.media import open_video
from kinestream.files.spool import SpooledTrajectory
from kinestream.files.trajectories import open_trajectories, read_trajectories
from kinestream.paths.trajectory import Trajectory
from kinestream.vision.video import VideoSource
from kinestream_schemas.limits import MAX_NAME_LENGTH
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.trajectories import TimeUnit

LabelledRecording = tuple[str, Trajectory | VideoSource]


@dataclass(frozen=True)
class FileReader:
    """Its fields have the same meanings as the arguments of `read_trajectories`."""

    fields: Mapping[str, str]
    fps: float | None
    time_unit: TimeUnit | None

    @contextmanager
    def open_streams(self, file: Path, stream: str | None = None) -> Iterator[list[SpooledTrajectory]]:
        """Opens a table's trajectories, and gives each one a stream id.

        If the table has several streams, `stream` picks one. Otherwise it replaces the id in the table.
        """
        with open_trajectories(file, self.fields, self.fps, self.time_unit) as paths:
            if stream and len({path.stream for path in paths}) > 1:
                paths = [path for path in paths if path.stream == stream]
                if not paths:
                    raise InputError(f"{file} holds several streams, and {stream!r} is not among them")
            yield [path.replace(stream=_checked_id(file, stream or path.stream, path.recording)) for path in paths]

    def open_video_stream(self, file: Path, stream: str | None = None) -> VideoSource:
        """Opens a video or a folder of images. Its stream id is `stream`, or else the file's name."""
        return open_video(file, self.fps, _checked_id(file, stream))

    def read_labelled(self, file: Path, label: str | None, is_clip: bool) -> Iterator[LabelledRecording]:
        """A file's cut recordings, each with `label` or else with the one in its label column."""
        if is_clip:
            if not label:
                raise InputError(f"say what {file} shows, with --label")
            yield label, open_video(file, self.fps, stream_id_of(file))
            return
        for path in read_trajectories(file, fields=self.fields, fps=self.fps, time_unit=self.time_unit, by_label=True):
            if not (name := label or path.label):
                raise InputError(f"{file} has rows with no label; fill in a label column, or give --label")
            stream = stream_id_of(file, path.stream, path.recording)
            yield name, path.replace(stream=stream, recording=path.recording or file.name[-MAX_NAME_LENGTH:])


def stream_id_of(file: Path, stream: str | None = None, recording: str | None = None) -> str:
    """The stream that was named, or else the recording's name, or else the file's.

    >>> stream_id_of(Path("recordings/hand.csv.gz"))
    'hand'
    """
    return stream or recording or (file.resolve().name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem)


def _checked_id(file: Path, stream: str | None, recording: str | None = None) -> str:
    with error_context(f"{file}: a stream id"):
        return check_stream_id(stream_id_of(file, stream, recording))
