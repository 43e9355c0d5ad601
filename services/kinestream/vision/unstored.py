"""Marks a field of a stream's state that a snapshot leaves out, because it holds pixels."""

from typing import Any

from pydantic import Field, GetPydanticSchema

UNSTORED = (GetPydanticSchema(lambda _, handler: handler(Any)), Field(exclude=True))
