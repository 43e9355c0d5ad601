"""Routes that export and import a whole library, in the format that `kinestream library export` writes."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream.errors import InputError, LibraryError, error_context
from kinestream.gateway.app_state import AppState
from kinestream.gateway.routes.bodies import openapi_body
from kinestream.library.exports import dump_export, load_export
from kinestream_schemas.gateway import Changed, LibraryChange
from kinestream_schemas.library import Export

router = APIRouter(prefix="/library", tags=["Library"])

CHANGE = {"type": "object", "description": "An export. It may add `remove`: keys such as `gesture/<id>`."}


@router.get("", response_model=Export)
async def export_library(
    request: Request, kind: Annotated[str | None, Query(description="Only entries of this kind.")] = None
) -> Response:
    """Examples, facts and settings."""
    text = await asyncio.to_thread(dump_export, await AppState.of(request).library(), kind)
    return Response(text, media_type="application/json")


@router.post("", openapi_extra=openapi_body(CHANGE))
async def change_library(request: Request) -> Changed:
    """Adds everything in an export, or nothing if any of it is wrong."""
    body = await request.body()
    try:
        with error_context("the body is not a library export"):
            asked = await asyncio.to_thread(load_export, body, "the body", LibraryChange)
    except LibraryError as error:
        raise InputError(str(error)) from error

    return await AppState.of(request).change(lambda library: library.plan(asked.entries, asked.remove))
