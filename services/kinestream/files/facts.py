"""Reads a table of facts."""

from os import PathLike
from pathlib import Path

from kinestream.errors import InputError, error_context
from kinestream.files.tables import MISSING, read_headed_table
from kinestream_schemas.library import Fact

# The field of a fact that each header stands for.
COLUMNS = {
    "object": "object",
    "color": "color",
    "colour": "color",
    "shape": "shape",
    "action": "action",
    "gesture": "action",
}


def read_facts(file: str | PathLike[str]) -> list[Fact]:
    """The header names `object` and any of `color`, `shape` and `action`. Other columns are ignored."""

    def roles_of(cells: list[str]) -> list[str | None]:
        return [COLUMNS.get(cell.strip().lower()) for cell in cells]

    def is_header(cells: list[str]) -> bool:
        return "object" in (named := set(roles_of(cells)) - {None}) and len(named) > 1

    with error_context(str(file)):
        header, table = read_headed_table(
            Path(file), is_header, wanted="object, and color, shape or action", has_numbers=False
        )
        roles = roles_of(header)
        if twice := [role for role in roles if role and roles.count(role) > 1]:
            raise InputError(f"it has two columns for the {twice[0]}; give each fact a row of its own")
        columns = {role: table.texts(number) for number, role in enumerate(roles) if role}
        facts = []
        for row, line in enumerate(table.lines):
            cells = {role: texts[row] for role, texts in columns.items()}
            with error_context(f"line {line}"):
                facts.append(Fact.model_validate({r: c for r, c in cells.items() if c.lower() not in MISSING | {"-"}}))
        return facts
