"""`fact` and `recall`: the associative memory."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library, read_library
from kinestream.errors import InputError

Color = Annotated[str | None, flag("--color", "Such as white.")]
Shape = Annotated[str | None, flag("--shape", "triangle, rectangle, polygon or circle.")]
Action = Annotated[str | None, flag("--action", "The label of a gesture or an action.")]


def fact(
    place: TargetFlags,
    name: Annotated[str | None, typer.Argument(help="Such as cup.", metavar="OBJECT")] = None,
    color: Color = None,
    shape: Shape = None,
    action: Action = None,
    table: Annotated[
        Path | None, flag("--from-table", "Add every row of object, color, shape and action.", metavar="FILE")
    ] = None,
    forget: Annotated[bool, flag("--forget", "Remove the object's facts: all, or those that the flags pick.")] = False,
) -> None:
    """Say what an object looks like, and what is done with it."""
    from kinestream.cli.terminal import print_status
    from kinestream.files.facts import read_facts
    from kinestream.library.facts import make_fact
    from kinestream_schemas import objects
    from kinestream_schemas.names import folded

    if table and not (name or color or shape or action or forget):
        facts = read_facts(table)
    elif table or name is None or not (color or shape or action or forget):
        raise InputError("give an object with --color, --shape or --action; or only --from-table FILE")
    elif forget:
        change_library(place, lambda library: library.plan_forget_facts(name, color, shape, action))
        return
    else:
        facts = [make_fact(name, color, shape, action)]
    change_library(place, lambda library: library.plan_add(facts))
    for field, known in (("color", get_args(objects.Color)), ("shape", get_args(objects.Shape))):
        given = {folded(word) for entry in facts if (word := getattr(entry, field))}
        if strange := sorted(given - set(known)):
            print_status(
                f"No camera will recall the {field} {strange[0]!r}: the detector says only {', '.join(known)}."
            )


def recall(
    place: TargetFlags,
    name: Annotated[str | None, flag("--object", "Such as cup.")] = None,
    color: Color = None,
    shape: Shape = None,
    action: Action = None,
) -> None:
    """Print what goes with the cues, best first. Nothing is printed if they are unknown."""
    from kinestream.cli.terminal import counted, print_status, show
    from kinestream.stages.associator.memory import FactMemory

    recalled = list(FactMemory(read_library(place).facts.values()).recall(name, color, shape, action))
    for found in recalled:
        show(found)
    print_status(counted(len(recalled), "answer"))
