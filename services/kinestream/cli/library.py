"""`library list`, `forget`, `export` and `import`, and the two functions by which commands use a library."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import described, print_status, result
from kinestream.errors import InputError
from kinestream.library.entries import MOVEMENTS_KEY, identity_of, kind_of
from kinestream.library.exports import read_export, write_export
from kinestream.library.library import Change, Library
from kinestream.library.summaries import summary_of
from kinestream.plurals import counted
from kinestream.teaching import apply_plan
from kinestream_schemas.library import LabelRule, StreamRule


def read_library(connection: TargetFlags) -> Library:

    async def read() -> Library:
        async with connection.target().bus() as bus:
            return await bus.library()

    return run_async(read())


def change_library(connection: TargetFlags, plan: Callable[[Library], Change]) -> Library:
    """Applies one change, says what it did and where it went, and returns the library after it."""

    async def write() -> Library:
        async with connection.target().bus() as bus:
            changed, after = await apply_plan(bus, plan)
            counts, version = {"added": changed.added, "removed": changed.removed}, changed.library
            done = " and ".join(f"{verb} {count}" for verb, count in counts.items() if count) or "nothing new"
            result(
                {**counts, "library": version, "where": bus.where},
                f"{done.capitalize()} in {bus.where} (version {version})",
            )
            return after

    return run_async(write())


def list_(connection: TargetFlags) -> None:
    library = read_library(connection)
    for example_id, example in library.recordings.items():
        summary = summary_of(example_id, example)
        if summary.kind == "gesture":
            left_out, size = {"problem", "seconds"}, f"{summary.dimensions}-D {summary.points:6} points "
        else:
            left_out, size = {"problem", "dimensions", "points"}, f"clip {summary.seconds:5.1f} seconds"
        result(
            {"kind": summary.kind} | summary.model_dump(exclude=left_out),
            f"{summary.id}  {summary.label:20} {size} {summary.name or ''}",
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
    connection: TargetFlags,
    name: Annotated[str | None, typer.Argument(help="A label, or one example's id.")] = None,
    movements: Annotated[bool, flag("--movements", "Forget the labeler's table instead.")] = False,
) -> None:
    if movements == (name is not None):
        raise InputError("give a label, an example's id, or --movements")
    change_library(
        connection, lambda library: library.plan_forget(name) if name else library.plan_remove(MOVEMENTS_KEY)
    )


def export(file: Path, connection: TargetFlags) -> None:
    target, library = connection.target(), read_library(connection)
    if target.folder.owns(file):
        raise InputError(f"{file} is one of the data folder's own files; name another")
    if not (library.digests or target.url or target.broker or target.folder.has_library):
        raise InputError(f"there is no library at {target.folder.library_file}; check --data and --prefix")
    write_export(library, file)
    fields = {"exported": len(library.entries), "library": library.version, "where": str(file)}
    result(fields, f"Exported {len(library.entries)} to {file} (version {library.version})")


def import_(file: Path, connection: TargetFlags) -> None:
    entries = read_export(file)
    change_library(connection, lambda library: library.plan_add(entries))
