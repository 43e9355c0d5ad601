"""`library set` and `unset`, which change a label's settings, and `library check`, which reviews the examples."""

from typing import Annotated

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library, read_library
from kinestream.cli.terminal import print_status, progress, result
from kinestream.engine import Engine
from kinestream.errors import InputError, error_context
from kinestream.library.library import Library
from kinestream.plurals import counted
from kinestream_schemas.library import LabelSettings


def print_findings(library: Library, labels: set[str]) -> None:
    """Reviews the library's gestures, and prints the findings that concern these labels."""
    if any(example.label in labels for example in library.examples.values()):
        with progress("Checking the examples"):
            findings = Engine(library).review()
        for finding in findings:
            if labels & set(finding.labels):
                print_status(f"Note: {finding.text}")


def set_(
    label: Annotated[str, typer.Argument(help="A gesture's label.")],
    connection: TargetFlags,
    any_rotation: Annotated[bool | None, flag("--any-rotation/--no-any-rotation", "At any angle.")] = None,
    any_mirror: Annotated[bool | None, flag("--any-mirror/--no-any-mirror", "Its mirror image too.")] = None,
    any_start: Annotated[bool | None, flag("--any-start/--no-any-start", "From any point of a closed path.")] = None,
    threshold: Annotated[float | None, flag("--threshold", "The score that it must pass. [default: 0.7]")] = None,
    cool_down: Annotated[float | None, flag("--cool-down", "Seconds before it may fire again. [default: 0]")] = None,
) -> None:
    with error_context("a flag is out of range"):
        settings = LabelSettings(
            any_rotation=any_rotation,
            any_mirror=any_mirror,
            any_start=any_start,
            threshold=threshold,
            cool_down=cool_down,
        )
    if settings == LabelSettings():
        raise InputError("give a setting, such as --any-rotation or --cool-down 2")
    print_findings(change_library(connection, lambda library: library.plan_set_label(label, settings)), {label})


def unset(
    label: Annotated[str, typer.Argument(help="A gesture's label.")],
    connection: TargetFlags,
    # These have no environment variables, since KINESTREAM_THRESHOLD and the like hold values for `library set`.
    any_rotation: Annotated[bool, typer.Option("--any-rotation")] = False,
    any_mirror: Annotated[bool, typer.Option("--any-mirror")] = False,
    any_start: Annotated[bool, typer.Option("--any-start")] = False,
    threshold: Annotated[bool, typer.Option("--threshold")] = False,
    cool_down: Annotated[bool, typer.Option("--cool-down")] = False,
) -> None:
    flags = {
        "any_rotation": any_rotation,
        "any_mirror": any_mirror,
        "any_start": any_start,
        "threshold": threshold,
        "cool_down": cool_down,
    }
    change_library(connection, lambda library: library.plan_unset_label(label, [name for name in flags if flags[name]]))


def check(connection: TargetFlags) -> None:
    findings = Engine(read_library(connection)).review()
    for finding in findings:
        result(finding._asdict(), finding.text)
    print_status(counted(len(findings), "finding"))
