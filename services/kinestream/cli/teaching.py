"""`teach`, `library set` and `library check`: the commands that teach, and say what they find."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from kinestream.cli.flags import FileFlags, Files, PlaceFlags, flag
from kinestream.cli.library import change_library, read_library
from kinestream.errors import InputError, about

if TYPE_CHECKING:
    from kinestream.library.contents import Change, Library
    from kinestream.paths.trajectory import Trajectory
    from kinestream.runtime.bus import Broker
    from kinestream.vision.footage import Footage


def teach(
    reading: FileFlags,
    place: PlaceFlags,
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
    from kinestream.vision.footage import Footage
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
        change_library(place, lambda library: library.adding([table]))
        return

    lessons: list[tuple[str, Trajectory | Footage]] = []
    with progress("Reading", len(files)) as advance:
        for file in files:
            lessons += read_lessons(file, reading, label, kind == "action" or is_footage(file))
            advance(1)

    def plan(library: "Library") -> "Change":
        from kinestream.engine import Engine

        flagged, examples = Engine(library.overriding(reading.settings())), []
        with progress("Teaching", len(lessons)) as advance:
            for name, path in lessons:
                examples.append(flagged.lesson(name, path, "gesture" if kind == "gesture" else None)[1])
                advance(1)
        return library.adding(examples)

    _advise(change_library(place, plan), {as_label(name) for name, _ in lessons})


def _teach_live(place: PlaceFlags, fields: dict[str, object]) -> None:
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.terminal import result
    from kinestream.engine import Engine
    from kinestream.library.summaries import summary_of
    from kinestream.runtime.recent import last_seconds
    from kinestream.runtime.remote import Remote
    from kinestream_schemas.gateway import Lesson, Taught

    with about("the example"):
        lesson = Lesson.model_validate(fields)

    async def through(broker: "Broker") -> Taught:
        library = await broker.library()
        recording = await last_seconds(broker, library, lesson.stream or "", lesson.last or 0)
        example_id, example = Engine(library).lesson(lesson.label, recording, lesson.kind)
        if change := library.adding([example]):
            await broker.apply(change)
        version = library.after(change).version
        return Taught(added=len(change.put), removed=0, library=version, example=summary_of(example_id, example))

    async def write() -> None:
        async with Place.of(place).bus(live=True) as bus:
            taught = await (bus.teach(lesson) if isinstance(bus, Remote) else through(cast("Broker", bus)))
            done = f"Added {taught.example.seconds:g} s of {lesson.stream}" if taught.added else "Nothing new"
            text = f"{done} in {bus.where} (version {taught.library})"
            result(taught.model_dump(exclude_none=True) | {"where": bus.where}, text)

    run_async(write())


def _advise(library: "Library", labels: set[str]) -> None:
    """Says what the review finds about these labels."""
    from kinestream.cli.terminal import progress, say
    from kinestream.engine import Engine

    if any(example.label in labels for example in library.examples.values()):
        with progress("Checking the examples"):
            findings = Engine(library).review()
        for finding in findings:
            if labels & set(finding.labels):
                say(f"Note: {finding.text}")


def set_(
    label: Annotated[str, typer.Argument(help="A gesture's label.")],
    place: PlaceFlags,
    any_rotation: Annotated[bool | None, flag("--any-rotation/--no-any-rotation", "At any angle.")] = None,
    any_mirror: Annotated[bool | None, flag("--any-mirror/--no-any-mirror", "Its mirror image too.")] = None,
    any_start: Annotated[bool | None, flag("--any-start/--no-any-start", "From any point of a closed path.")] = None,
    threshold: Annotated[float | None, flag("--threshold", "The score that it must pass. [default: 0.7]")] = None,
    cool_down: Annotated[float | None, flag("--cool-down", "Seconds before it may fire again. [default: 0]")] = None,
) -> None:
    """Say what counts as a gesture's label, and when it fires."""
    from kinestream_schemas.library import LabelSettings

    with about("a flag is out of range"):
        settings = LabelSettings(
            any_rotation=any_rotation,
            any_mirror=any_mirror,
            any_start=any_start,
            threshold=threshold,
            cool_down=cool_down,
        )
    if settings == LabelSettings():
        raise InputError("give a setting, such as --any-rotation or --cool-down 2")
    _advise(change_library(place, lambda library: library.setting_label(label, settings)), {label})


def check(place: PlaceFlags) -> None:
    """Find examples that stand apart, labels that will be confused, and labels that fire on `none`."""
    from kinestream.cli.terminal import counted, result, say
    from kinestream.engine import Engine

    findings = Engine(read_library(place)).review()
    for finding in findings:
        result(finding._asdict(), finding.text)
    say(counted(len(findings), "finding"))


def read_lessons(
    file: Path, reading: FileFlags, label: str | None, is_clip: bool
) -> Iterator[tuple[str, "Trajectory | Footage"]]:
    from kinestream.files.media import open_video
    from kinestream_schemas.limits import MAX_NAME_LENGTH

    if is_clip:
        if not label:
            raise InputError(f"say what {file} shows, with --label")
        yield label, open_video(file, reading.fps)
        return
    for path in reading.read(file, by_label=True):
        if not (name := label or path.label):
            raise InputError(f"{file} has rows with no label; fill in a label column, or give --label")
        yield name, path.replace(recording=path.recording or file.name[-MAX_NAME_LENGTH:])
