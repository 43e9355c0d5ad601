"""Parses request bodies whatever their content type, since `curl -d` and small devices set a wrong one.

FastAPI then cannot see what a route takes, so the route must describe its body for OpenAPI.
"""

from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel

from kinestream.errors import error_context

Model = TypeVar("Model", bound=BaseModel)


async def parse_body(request: Request, model: type[Model], subject: str) -> Model:
    body = await request.body()
    with error_context(subject):
        return model.model_validate_json(body)


def openapi_body(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route whose body has this schema."""
    content = {media_type: {"schema": schema} for media_type in media_types or ["application/json"]}
    return {"requestBody": {"required": True, "content": content}}


def one_or_many(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return {"anyOf": [schema, {"type": "array", "items": schema}]}
