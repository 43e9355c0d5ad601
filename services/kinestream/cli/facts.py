"""`fact` and `recall`: add to the associative memory, and query it."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library, read_library
from kinestream.cli.terminal import print_status, show
from kinestream.errors import InputError
from kinestream.files.facts import read_facts
from kinestream.library.entries import make_fact
from kinestream.plurals import counted
from kinestream.stages.associator.memory import FactMemory
from kinestream_schemas import objects
from kinestream_schemas.names import normalize_name

Color = Annotated[str | None, flag("--color", "Such as white.")]
Shape = Annotated[str | None, flag("--shape", "triangle, rectangle, polygon or circle.")]
Action = Annotated[str | None, flag("--action", "The label of a gesture or an action.")]


def fact(
    connection: TargetFlags,
    name: Annotated[str | None, typer.Argument(help="Such as cup.", metavar="OBJECT")] = None,
    color: Color = None,
    shape: Shape = None,
    action: Action = None,
    table: Annotated[
        Path | None, flag("--from-table", "Add every row of object, color, shape and action.", metavar="FILE")
    ] = None,
    forget: Annotated[bool, flag("--forget", "Remove the object's facts: all, or those that the flags pick.")] = False,
) -> None:
    if table and not (name or color or shape or action or forget):
        facts = read_facts(table)
    elif table or name is None or not (color or shape or action or forget):
        raise InputError("give an object with --color, --shape or --action; or only --from-table FILE")
    elif forget:
        change_library(connection, lambda library: library.plan_forget_facts(name, color, shape, action))
        return
    else:
        facts = [make_fact(name, color, shape, action)]
    change_library(connection, lambda library: library.plan_add(facts))
    for field, known in (("color", get_args(objects.Color)), ("shape", get_args(objects.Shape))):
        given = {normalize_name(word) for entry in facts if (word := getattr(entry, field))}
        if unknown := sorted(given - set(known)):
            print_status(
                f"No camera will recall the {field} {unknown[0]!r}: the detector says only {', '.join(known)}."
            )


def recall(
    connection: TargetFlags,
    name: Annotated[str | None, flag("--object", "Such as cup.")] = None,
    color: Color = None,
    shape: Shape = None,
    action: Action = None,
) -> None:
    recalled = list(FactMemory(read_library(connection).facts.values()).recall(name, color, shape, action))
    for found in recalled:
        show(found)
    print_status(counted(len(recalled), "answer"))
