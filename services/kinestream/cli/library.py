"""`library list, forget, export, import`, and how every command reads and changes a library."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.errors import InputError

if TYPE_CHECKING:
    from kinestream.library.library import Change, Library


def read_library(flags: TargetFlags) -> "Library":
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target

    async def read() -> "Library":
        async with Target.of(flags).bus() as bus:
            return await bus.library()

    return run_async(read())


def change_library(flags: TargetFlags, plan: Callable[["Library"], "Change"]) -> "Library":
    """Applies one change, says what it did and where it went, and returns the library after it."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import result
    from kinestream.teaching import apply_plan

    async def write() -> "Library":
        async with Target.of(flags).bus() as bus:
            changed, after = await apply_plan(bus, plan)
            counts, version = {"added": changed.added, "removed": changed.removed}, changed.library
            done = " and ".join(f"{verb} {count}" for verb, count in counts.items() if count) or "nothing new"
            result(
                {**counts, "library": version, "where": bus.where},
                f"{done.capitalize()} in {bus.where} (version {version})",
            )
            return after

    return run_async(write())


def list_(place: TargetFlags) -> None:
    """Show every example, fact and setting."""
    from kinestream.cli.terminal import counted, described, print_status, result
    from kinestream.library.entries import identity_of, kind_of
    from kinestream.library.summaries import summary_of
    from kinestream_schemas.library import LabelRule, StreamRule

    library = read_library(place)
    for example_id, example in library.recordings.items():
        own = summary_of(example_id, example)
        if own.kind == "gesture":
            left_out, size = {"problem", "seconds"}, f"{own.dimensions}-D {own.points:6} points "
        else:
            left_out, size = {"problem", "dimensions", "points"}, f"clip {own.seconds:5.1f} seconds"
        result(
            {"kind": own.kind} | own.model_dump(exclude=left_out), f"{own.id}  {own.label:20} {size} {own.name or ''}"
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
    for key, entry in library.unusable.items():
        fields = {"kind": kind_of(key), "id": identity_of(key), "label": entry.label, "problem": entry.reason}
        result(fields, f"{identity_of(key)}  {entry.label or kind_of(key):20} unusable: {entry.reason}")
    print_status(f"{counted(len(library.recordings), 'example')}, version {library.version}")


def forget(
    place: TargetFlags,
    name: Annotated[str | None, typer.Argument(help="A label, or one example's id.")] = None,
    movements: Annotated[bool, flag("--movements", "Forget the labeler's table instead.")] = False,
) -> None:
    """Remove a label's examples, or one example."""
    from kinestream.library.entries import MOVEMENTS_KEY

    if movements == (name is not None):
        raise InputError("give a label, an example's id, or --movements")
    change_library(place, lambda library: library.plan_forget(name) if name else library.plan_remove(MOVEMENTS_KEY))


def export(file: Path, place: TargetFlags) -> None:
    """Write the whole library to one JSON file."""
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import result
    from kinestream.library.exports import write_export

    where, library = Target.of(place), read_library(place)
    if where.folder.owns(file):
        raise InputError(f"{file} is one of the data folder's own files; name another")
    if not (library.digests or where.url or where.broker or where.folder.has_library):
        raise InputError(f"there is no library at {where.folder.library_file}; check --data and --prefix")
    write_export(library, file)
    fields = {"exported": len(library.entries), "library": library.version, "where": str(file)}
    result(fields, f"Exported {len(library.entries)} to {file} (version {library.version})")


def import_(file: Path, place: TargetFlags) -> None:
    """Add everything in an exported file, or nothing if any of it is wrong."""
    from kinestream.library.exports import read_export

    entries = read_export(file)
    change_library(place, lambda library: library.plan_add(entries))
