"""`library set` and `library check`: what counts as a label, and what is doubtful about the examples."""

from typing import TYPE_CHECKING, Annotated

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library, read_library
from kinestream.errors import InputError, error_context

if TYPE_CHECKING:
    from kinestream.library.library import Library


def advise(library: "Library", labels: set[str]) -> None:
    """Says what the review finds about these labels."""
    from kinestream.cli.terminal import print_status, progress
    from kinestream.engine import Engine

    if any(example.label in labels for example in library.examples.values()):
        with progress("Checking the examples"):
            findings = Engine(library).review()
        for finding in findings:
            if labels & set(finding.labels):
                print_status(f"Note: {finding.text}")


def set_(
    label: Annotated[str, typer.Argument(help="A gesture's label.")],
    place: TargetFlags,
    any_rotation: Annotated[bool | None, flag("--any-rotation/--no-any-rotation", "At any angle.")] = None,
    any_mirror: Annotated[bool | None, flag("--any-mirror/--no-any-mirror", "Its mirror image too.")] = None,
    any_start: Annotated[bool | None, flag("--any-start/--no-any-start", "From any point of a closed path.")] = None,
    threshold: Annotated[float | None, flag("--threshold", "The score that it must pass. [default: 0.7]")] = None,
    cool_down: Annotated[float | None, flag("--cool-down", "Seconds before it may fire again. [default: 0]")] = None,
) -> None:
    """Say what counts as a gesture's label, and when it fires."""
    from kinestream_schemas.library import LabelSettings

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
    advise(change_library(place, lambda library: library.plan_set_label(label, settings)), {label})


def unset(
    label: Annotated[str, typer.Argument(help="A gesture's label.")],
    place: TargetFlags,
    any_rotation: Annotated[bool, typer.Option("--any-rotation")] = False,
    any_mirror: Annotated[bool, typer.Option("--any-mirror")] = False,
    any_start: Annotated[bool, typer.Option("--any-start")] = False,
    threshold: Annotated[bool, typer.Option("--threshold")] = False,
    cool_down: Annotated[bool, typer.Option("--cool-down")] = False,
) -> None:
    """Give a label's settings their defaults again: those that the flags name, or else all of them."""
    flags = {
        "any_rotation": any_rotation,
        "any_mirror": any_mirror,
        "any_start": any_start,
        "threshold": threshold,
        "cool_down": cool_down,
    }
    change_library(place, lambda library: library.plan_unset_label(label, [name for name in flags if flags[name]]))


def check(place: TargetFlags) -> None:
    """Find examples that stand apart, labels that will be confused, and labels that fire on `none`."""
    from kinestream.cli.terminal import counted, print_status, result
    from kinestream.engine import Engine

    findings = Engine(read_library(place)).review()
    for finding in findings:
        result(finding._asdict(), finding.text)
    print_status(counted(len(findings), "finding"))
