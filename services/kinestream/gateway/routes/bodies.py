"""Request bodies are read whatever their content type, since `curl -d` and small devices set a wrong one."""

from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel

from kinestream.errors import error_context

Model = TypeVar("Model", bound=BaseModel)


async def body_of(request: Request, model: type[Model], subject: str) -> Model:
    body = await request.body()
    with error_context(subject):
        return model.model_validate_json(body)


def takes(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    """Describes such a body in OpenAPI."""
    content = {media_type: {"schema": schema} for media_type in media_types or ["application/json"]}
    return {"requestBody": {"required": True, "content": content}}


def one_or_many(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return {"anyOf": [schema, {"type": "array", "items": schema}]}
