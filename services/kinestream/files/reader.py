"""Opens users' files as streams or as labelled recordings, the way that every command does.

A recording's stream id decides whose settings apply to it, so the rule that names it is written only here.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kinestream.errors import InputError, error_context
from kinestream.files.media import open_video
from kinestream.files.spool import SpooledTrajectory
from kinestream.files.trajectories import open_trajectories
from kinestream.paths.trajectory import Trajectory
from kinestream.vision.video import VideoSource
from kinestream_schemas.limits import MAX_NAME_LENGTH
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.trajectories import TimeUnit

LabelledRecording = tuple[str, Trajectory | VideoSource]


@dataclass(frozen=True)
class FileReader:
    """Its first three fields have the same meanings as the arguments of `read_trajectories`."""

    fields: Mapping[str, str]
    fps: float | None
    time_unit: TimeUnit | None
    on_note: Callable[[str], None] | None = None  # It is told what was assumed or changed in each table.

    @contextmanager
    def _open(self, file: Path, by_label: bool) -> Iterator[list[SpooledTrajectory]]:
        with open_trajectories(file, self.fields, self.fps, self.time_unit, by_label) as paths:
            if self.on_note:
                for note in dict.fromkeys(note for path in paths for note in path.notes):
                    self.on_note(f"{file}: {note}")
            yield paths

    @contextmanager
    def open_streams(self, file: Path, stream: str | None = None) -> Iterator[list[SpooledTrajectory]]:
        """Opens a table's trajectories, and gives each one a stream id.

        If the table has several streams, `stream` picks one. Otherwise it replaces the id in the table.
        """
        with self._open(file, by_label=False) as paths:
            if stream and len({path.stream for path in paths}) > 1:
                paths = [path for path in paths if path.stream == stream]
                if not paths:
                    raise InputError(f"{file} holds several streams, and {stream!r} is not among them")
            yield [path.replace(stream=_checked_id(file, stream or path.stream, path.recording)) for path in paths]

    def open_video_stream(self, file: Path, stream: str | None = None) -> VideoSource:
        """Opens a video or a folder of images. Its stream id is `stream`, or else the file's name."""
        return open_video(file, self.fps, _checked_id(file, stream))

    @contextmanager
    def open_labelled(self, file: Path) -> Iterator[list[SpooledTrajectory]]:
        """Opens a table's recordings, split by their labels too, and gives each one a stream id."""
        with self._open(file, by_label=True) as paths:
            yield [path.replace(stream=stream_id_of(file, path.stream, path.recording)) for path in paths]

    def read_labelled(self, file: Path, label: str | None, is_clip: bool) -> Iterator[LabelledRecording]:
        """A file's cut recordings, each with `label` or else with the one in its label column."""
        if is_clip:
            if not label:
                raise InputError(f"say what {file} shows, with --label")
            yield label, open_video(file, self.fps, stream_id_of(file))
            return
        with self.open_labelled(file) as spooled:
            paths = [path.whole() for path in spooled]
        for path in paths:
            if not (name := label or path.label):
                raise InputError(f"{file} has rows with no label; fill in a label column, or give --label")
            yield name, path.replace(recording=path.recording or file.name[-MAX_NAME_LENGTH:])


def stream_id_of(file: Path, stream: str | None = None, recording: str | None = None) -> str:
    """The stream that was named, or else the recording's name, or else the file's.

    >>> stream_id_of(Path("recordings/hand.csv.gz"))
    'hand'
    """
    return stream or recording or (file.resolve().name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem)


def _checked_id(file: Path, stream: str | None, recording: str | None = None) -> str:
    with error_context(f"{file}: a stream id"):
        return check_stream_id(stream_id_of(file, stream, recording))
