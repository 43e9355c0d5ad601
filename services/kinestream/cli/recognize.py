"""`recognize`: prints the events that the services would find in a file, with no system running."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from kinestream.cli.file_flags import FileFlags, Files, StreamId
from kinestream.cli.flags import MethodFlags, TargetFlags, flag
from kinestream.cli.library import read_library
from kinestream.cli.terminal import print_status, progress, show
from kinestream.decision.detection import GESTURE_THRESHOLD
from kinestream.engine import Engine
from kinestream.errors import CannotFireWarning, InputError, error_context
from kinestream.files.media import has_pictures, is_video
from kinestream.files.spool import SpooledTrajectory
from kinestream.files.summary import summarize_path, summarize_video
from kinestream.plurals import counted
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.trajectories import Points

MAX_SUMMARIES = 10  # When nothing is found, only so many of a file's streams are described.


def offline_engine(connection: TargetFlags, reading: FileFlags, methods: MethodFlags) -> Engine:
    """An engine on a copy of the library, wherever that is kept. The flags override the streams' settings."""
    library, cache = read_library(connection).with_overrides(reading.settings()), connection.target().folder.models
    return Engine(library, methods.method, saliency=methods.saliency, provider=methods.provider, cache=cache)


def recognize(
    files: Files,
    reading: FileFlags,
    connection: TargetFlags,
    methods: MethodFlags,
    stream: StreamId = None,
    kind: Annotated[Literal["gesture", "action", "object"] | None, flag("--kind", "Only these events.")] = None,
    plot: Annotated[
        Path | None, flag("--plot", "Draw a video's recurrence plot, with its events.", metavar="[OUT.png]")
    ] = None,
) -> None:
    if plot and not (all(map(is_video, files)) and (len(files) == 1 or plot.is_dir())):
        raise InputError("--plot draws videos: one to a file, or several into a folder")
    library = (engine := offline_engine(connection, reading, methods)).library
    if not library.gestures() and (kind == "gesture" or not all(map(has_pictures, files))):
        raise InputError("no gesture has been taught; use `kinestream teach`")
    if kind == "action" and kind not in library.clip_kinds:
        raise InputError("no action has been taught; use `kinestream teach` with a clip")
    found = 0
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CannotFireWarning)
        for file in files:
            if has_pictures(file):
                with progress(f"Watching {file.name}"):
                    events = engine.recognize(video := reading.reader().open_video_stream(file, stream), kind)
                found += _show_all(events)
            else:
                found += _show_all(e for e in _gestures_in(file, reading, stream, engine) if kind in (None, e.kind))
            if plot:
                from kinestream.cli.plots import picture_file, plot_recurrence  # Matplotlib is slow to import.

                with (
                    error_context(str(picture := picture_file(plot, file, "recurrence"))),
                    progress(f"Drawing {picture}"),
                ):
                    actions = [event for event in events if event.kind == "action"]
                    plot_recurrence(*engine.recurrence_plot(video), actions, file.name, picture)
                print_status(f"Drew {picture}")
    problems = [str(warning.message) for warning in caught if warning.category is CannotFireWarning]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more like it)" if problems[1:] else ""))
    if not (kind or library.clips or library.gestures()):
        print_status("No action or gesture has been taught, so only objects were looked for; use `kinestream teach`")
    if not found:
        for file in files:
            _explain_silence(file, reading, stream, engine)
    print_status(counted(found, "event"))


def _explain_silence(file: Path, reading: FileFlags, stream: str | None, engine: Engine) -> None:
    """Prints how the file was read, and its nearest miss. It is read again, so that finding events costs nothing."""
    reader = replace(reading.reader(), on_note=None)  # Its notes have been printed already.
    if has_pictures(file):
        print_status("\n".join(summarize_video(reader.open_video_stream(file, stream)).lines()))
    elif file.is_file():  # A pipe cannot be read twice.
        with reader.open_streams(file, stream) as paths:
            for path in paths[:MAX_SUMMARIES]:
                print_status("\n".join(summarize_path(path, engine.library.settings_for(path.stream_id)).lines()))
            if more := len(paths[MAX_SUMMARIES:]):
                print_status(f"and {more:,} more, which `kinestream inspect` lists")
            print_status(_nearest_miss(paths, engine))


def _nearest_miss(paths: list[SpooledTrajectory], engine: Engine) -> str:
    misses = (
        (miss, path.stream_id) for path in paths if (miss := engine.nearest_miss(path.stream_id, path.messages()))
    )
    miss, stream = max(misses, key=lambda pair: pair[0].score, default=(None, ""))
    if miss is None or not miss.score:
        return "No nearest miss: nothing in it is like a taught gesture"
    threshold = engine.library.label_settings(miss.label).threshold or GESTURE_THRESHOLD
    return (
        f"Nearest miss: {miss.label} in {stream}, {miss.start:.2f} to {miss.end:.2f} s, "
        f"which scores {miss.score:.2f} and needs {threshold:.2f}"
    )


def _show_all(events: Iterable[Recognition]) -> int:
    return sum(1 for _ in map(show, events))


def _gestures_in(file: Path, reading: FileFlags, stream: str | None, engine: Engine) -> Iterator[Recognition]:
    with ExitStack() as stack:
        with progress(f"Reading {file.name}"):
            paths = stack.enter_context(reading.reader().open_streams(file, stream))
        with error_context(str(file)), progress(f"Searching {file.name}", sum(map(len, paths))) as advance:
            for path in paths:
                path.check_times(engine.library.settings_for(path.stream_id).time_unit)
            for path in paths:
                yield from engine.gestures_along(path.stream_id, _with_progress(path.messages(), advance))


def _with_progress(messages: Iterable[Points], advance: Callable[[int], None]) -> Iterator[Points]:
    for points in messages:
        yield points
        advance(len(points.x))
