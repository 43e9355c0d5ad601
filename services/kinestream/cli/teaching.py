"""`teach`, from files or from a live stream."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from kinestream.cli.flags import FileFlags, Files, TargetFlags, flag
from kinestream.cli.library import change_library
from kinestream.cli.reviewing import advise
from kinestream.errors import InputError, error_context

if TYPE_CHECKING:
    from kinestream.library.library import Change, Library
    from kinestream.paths.trajectory import Trajectory
    from kinestream.transport.bus import Broker
    from kinestream.vision.video import VideoSource


def teach(
    reading: FileFlags,
    place: TargetFlags,
    files: Files = [],  # noqa: B006
    stream: Annotated[str | None, flag("--stream", "Teach from this live stream, with --last.", metavar="ID")] = None,
    last: Annotated[float | None, flag("--last", "So many of its last seconds.", metavar="SECONDS")] = None,
    label: Annotated[
        str | None, flag("--label", "What they show; `none` is background. [default: their label column]")
    ] = None,
    kind: Annotated[
        Literal["gesture", "action", "movements"] | None,
        flag(
            "--kind",
            "gesture: of a clip, the path of the object waved in it. "
            "movements: a table of X, Y and one-hot labels, for the labeler. [default: by the file]",
        ),
    ] = None,
) -> None:
    """Store recordings, or what a live stream just did, as examples. If one cannot be taught, none is."""
    from kinestream.cli.terminal import progress
    from kinestream.files.media import is_footage
    from kinestream.files.movements import read_movement_table
    from kinestream.vision.video import VideoSource
    from kinestream_schemas.names import as_label

    if not files or last is not None:
        if files or not (label and stream) or last is None or kind == "movements":
            raise InputError("give files; or --label, --stream and --last, to teach what a live stream just did")
        if reading != FileFlags():
            raise InputError("a live stream is read by its own settings; change those with `kinestream stream set`")
        _teach_live(place, {"label": label, "stream": stream, "last": last, "kind": kind})
        return
    if kind == "movements":
        if len(files) > 1:
            raise InputError("a library has one movement table; give one file")
        table = read_movement_table(files[0])
        change_library(place, lambda library: library.plan_add([table]))
        return

    lessons: list[tuple[str, Trajectory | VideoSource]] = []
    with progress("Reading", len(files)) as advance:
        for file in files:
            lessons += read_lessons(file, reading, label, kind == "action" or is_footage(file))
            advance(1)

    def plan(library: "Library") -> "Change":
        from kinestream.teaching import example_from

        flagged, examples = library.with_overrides(reading.settings()), []
        with progress("Teaching", len(lessons)) as advance:
            for name, path in lessons:
                examples.append(example_from(flagged, name, path, "gesture" if kind == "gesture" else None)[1])
                advance(1)
        return library.plan_add(examples)

    advise(change_library(place, plan), {as_label(name) for name, _ in lessons})


def _teach_live(place: TargetFlags, fields: dict[str, object]) -> None:
    from kinestream import teaching
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import result
    from kinestream.transport.recent import last_seconds
    from kinestream.transport.remote import Remote
    from kinestream_schemas.gateway import Taught, TeachRequest

    with error_context("the example"):
        lesson = TeachRequest.model_validate(fields)

    async def through(broker: "Broker") -> Taught:
        recording = await last_seconds(broker, await broker.library(), lesson.stream or "", lesson.last or 0)
        return await teaching.teach(broker, lesson.label, recording, lesson.kind)

    async def write() -> None:
        async with Target.of(place).bus(live=True) as bus:
            taught = await (bus.teach(lesson) if isinstance(bus, Remote) else through(cast("Broker", bus)))
            done = f"Added {taught.example.seconds:g} s of {lesson.stream}" if taught.added else "Nothing new"
            text = f"{done} in {bus.where} (version {taught.library})"
            result(taught.model_dump(exclude_none=True) | {"where": bus.where}, text)

    run_async(write())


def read_lessons(
    file: Path, reading: FileFlags, label: str | None, is_clip: bool
) -> Iterator[tuple[str, "Trajectory | VideoSource"]]:
    from kinestream.files.media import open_video
    from kinestream.files.stream_ids import stream_id_of
    from kinestream_schemas.limits import MAX_NAME_LENGTH

    if is_clip:
        if not label:
            raise InputError(f"say what {file} shows, with --label")
        yield label, open_video(file, reading.fps, stream_id_of(file))
        return
    for path in reading.read(file, by_label=True):
        if not (name := label or path.label):
            raise InputError(f"{file} has rows with no label; fill in a label column, or give --label")
        stream = stream_id_of(file, path.stream, path.recording)
        yield name, path.replace(stream=stream, recording=path.recording or file.name[-MAX_NAME_LENGTH:])
