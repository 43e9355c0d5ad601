"""Routes that list, teach and forget examples."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream import teaching
from kinestream.errors import MissingError
from kinestream.gateway.app_state import AppState
from kinestream.gateway.routes.bodies import openapi_body, parse_body
from kinestream.library.library import Change, Library
from kinestream.library.summaries import summaries_of
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings import BY_KIND
from kinestream.recordings.modality import AnyExample, Recording
from kinestream.transport.recent import last_seconds
from kinestream_schemas.gateway import Changed, ExampleSummary, Taught, TeachRequest
from kinestream_schemas.names import as_label

router = APIRouter(prefix="/examples", tags=["Teaching"])


@router.get("", response_model_exclude_none=True)
async def list_examples(request: Request, label: str | None = None) -> list[ExampleSummary]:
    """Gestures and then clips, each in the order of their labels. Unusable ones come last, with a `problem`."""
    summaries = summaries_of(await AppState.of(request).library())
    return [summary for summary in summaries if label is None or summary.label in (label, as_label(label))]


@router.post(
    "", status_code=201, response_model_exclude_none=True, openapi_extra=openapi_body(TeachRequest.model_json_schema())
)
async def teach(request: Request) -> Taught:
    """From columns, from the last seconds of a live stream, or from an attempt.

    An attempt that was taught before takes the new label in place of the old.
    """
    state, body = AppState.of(request), await parse_body(request, TeachRequest, "the example")
    recording = await _recording(state, await state.library(), body)
    async with state.changing():
        return await teaching.teach(state.broker, body.label, recording, body.kind, relabel=bool(body.attempt))


@router.delete("")
async def forget_label(request: Request, label: Annotated[str, Query(min_length=1)]) -> Changed:
    """All of a label's examples, and its settings."""
    return await AppState.of(request).change(lambda library: library.plan_forget(label))


@router.delete("/{id}")
async def forget_example(id: str, request: Request) -> Changed:
    """One example."""

    def plan(library: Library) -> Change:
        if not (change := library.plan(remove=[f"{kind}/{id}" for kind in BY_KIND])):
            raise MissingError(f"the library has no example {id!r}")
        return change

    return await AppState.of(request).change(plan)


@router.get("/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def show_thumbnail(id: str, request: Request) -> Response:
    """A path as SVG, or a clip's middle frame as JPEG."""
    example = _example(await AppState.of(request).library(), id)
    picture = await asyncio.to_thread(BY_KIND[example.kind].thumbnail, example)
    return Response(picture.data, media_type=picture.media_type)


async def _recording(state: AppState, library: Library, body: TeachRequest) -> Recording:
    if body.stream and body.attempt is not None:
        return await state.attempts.find(library, body.stream, body.attempt, body.label)
    if body.stream and body.last is not None:
        return await last_seconds(state.broker, library, body.stream, body.last)
    return Trajectory(**body.model_dump(exclude={"label", "last", "attempt", "kind", "name"}), recording=body.name)


def _example(library: Library, example_id: str) -> AnyExample:
    if example_id not in library.recordings:
        raise MissingError(f"the library has no example {example_id!r}")
    return library.recordings[example_id]
