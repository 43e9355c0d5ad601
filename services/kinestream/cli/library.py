"""`teach`, and `library list, set, check, forget, export, import`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kinestream.cli.flags import FileFlags, Files, PlaceFlags, flag
from kinestream.errors import InputError, about

if TYPE_CHECKING:
    from kinestream.library.contents import Change, Library
    from kinestream.paths.trajectory import Trajectory
    from kinestream.vision.footage import Footage


def read_library(flags: PlaceFlags) -> "Library":
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place

    async def read() -> "Library":
        async with Place.of(flags).bus() as bus:
            return await bus.library()

    return run_async(read())


def change_library(flags: PlaceFlags, plan: Callable[["Library"], "Change"]) -> "Library":
    """Applies one change, says what it did and where it went, and returns the library after it."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.terminal import result

    async def write() -> "Library":
        async with Place.of(flags).bus() as bus:
            before = await bus.library()
            if change := plan(before):
                await bus.apply(change)
            version = (after := before.after(change)).version
            counts = {"added": len(change.put), "removed": len(change.remove)}
            done = " and ".join(f"{verb} {count}" for verb, count in counts.items() if count) or "nothing new"
            result(
                {**counts, "library": version, "where": bus.where},
                f"{done.capitalize()} in {bus.where} (version {version})",
            )
            return after

    return run_async(write())


def teach(
    files: Files,
    reading: FileFlags,
    place: PlaceFlags,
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
    """Store recordings as examples. If one cannot be taught, none is."""
    from kinestream.cli.terminal import progress
    from kinestream.files.media import is_footage
    from kinestream.files.movements import read_movement_table
    from kinestream.vision.footage import Footage
    from kinestream_schemas.names import as_label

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

        flagged, examples = library.overriding(reading.settings()), []
        with progress("Teaching", len(lessons)) as advance:
            for name, path in lessons:
                if kind == "gesture" and isinstance(path, Footage):
                    path = Engine(flagged).gesture_in(path)
                examples.append(flagged.lesson(name, path)[1])
                advance(1)
        return library.adding(examples)

    _advise(change_library(place, plan), {as_label(name) for name, _ in lessons})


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


def list_(place: PlaceFlags) -> None:
    """Show every example, fact and setting."""
    from kinestream.cli.terminal import counted, described, result, say
    from kinestream.paths.examples import axes_of
    from kinestream_schemas.library import LabelRule, StreamRule

    library = read_library(place)
    for example_id, example in library.examples.items():
        axes, points = axes_of(example), len(example.x)
        fields = {
            "id": example_id,
            "label": example.label,
            "name": example.name,
            "dimensions": axes,
            "points": points,
        }
        result(
            {"kind": example.kind, **fields},
            f"{example_id}  {example.label:20} {axes}-D {points:6} points  {example.name or ''}",
        )
    for example_id, clip in library.clips.items():
        seconds = round(clip.t[-1] - clip.t[0], 2)
        result(
            {"kind": clip.kind, "id": example_id, "label": clip.label, "name": clip.name, "seconds": seconds},
            f"{example_id}  {clip.label:20} clip {seconds:5.1f} seconds {clip.name or ''}",
        )
    for fact in library.facts.values():
        result(fact.model_dump(exclude_none=True), f"fact {described(fact)}")
    rules: list[StreamRule | LabelRule] = [*library.stream_rules, *library.label_rules]
    for rule in rules:
        subject = rule.label if isinstance(rule, LabelRule) else f"streams {rule.pattern}"
        settings = " ".join(f"{name}={value}" for name, value in rule.settings.model_dump(exclude_none=True).items())
        result(rule.model_dump(exclude_none=True), f"{subject}: {settings}")
    if table := library.movement_table:
        result({"kind": table.kind, "labels": table.labels}, f"movement labels: {' '.join(table.labels)}")
    say(f"{counted(len(library.recordings), 'example')}, version {library.version}")


def forget(
    place: PlaceFlags,
    name: Annotated[str | None, typer.Argument(help="A label, or one example's id.")] = None,
    movements: Annotated[bool, flag("--movements", "Forget the labeler's table instead.")] = False,
) -> None:
    """Remove a label's examples, or one example."""
    from kinestream.library.contents import MOVEMENTS_KEY

    if movements == (name is not None):
        raise InputError("give a label, an example's id, or --movements")
    change_library(place, lambda library: library.forgetting(name) if name else library.removing(MOVEMENTS_KEY))


def export(file: Path, place: PlaceFlags) -> None:
    """Write the whole library to one JSON file."""
    from kinestream.cli.terminal import result
    from kinestream.library.exports import write_export

    library = read_library(place)
    write_export(library, file)
    fields = {"exported": len(library.entries), "library": library.version, "where": str(file)}
    result(fields, f"Exported {len(library.entries)} to {file} (version {library.version})")


def import_(file: Path, place: PlaceFlags) -> None:
    """Add everything in an exported file, or nothing if any of it is wrong."""
    from kinestream.library.exports import read_export

    entries = read_export(file)
    change_library(place, lambda library: library.adding(entries))
