"""Teaching and forgetting."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream import teaching
from kinestream.errors import MissingError
from kinestream.gateway.routes.bodies import body_of, takes
from kinestream.gateway.system import System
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
    summaries = summaries_of(await System.of(request).library())
    return [summary for summary in summaries if label is None or summary.label in (label, as_label(label))]


@router.post(
    "", status_code=201, response_model_exclude_none=True, openapi_extra=takes(TeachRequest.model_json_schema())
)
async def teach(request: Request) -> Taught:
    """From columns, from the last seconds of a live stream, or from an attempt.

    An attempt that was taught before takes the new label in place of the old.
    """
    system, lesson = System.of(request), await body_of(request, TeachRequest, "the example")
    recording = await _recording(system, await system.library(), lesson)
    async with system.changing():
        return await teaching.teach(system.broker, lesson.label, recording, lesson.kind, relabel=bool(lesson.attempt))


@router.delete("")
async def forget_label(request: Request, label: Annotated[str, Query(min_length=1)]) -> Changed:
    """All of a label's examples, and its settings."""
    return await System.of(request).change(lambda library: library.plan_forget(label))


@router.delete("/{id}")
async def forget_example(id: str, request: Request) -> Changed:
    """One example."""

    def plan(library: Library) -> Change:
        if not (change := library.plan(remove=[f"{kind}/{id}" for kind in BY_KIND])):
            raise MissingError(f"the library has no example {id!r}")
        return change

    return await System.of(request).change(plan)


@router.get("/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def show_thumbnail(id: str, request: Request) -> Response:
    """A path as SVG, or a clip's middle frame as JPEG."""
    example = _example(await System.of(request).library(), id)
    picture = await asyncio.to_thread(BY_KIND[example.kind].thumbnail, example)
    return Response(picture.data, media_type=picture.media_type)


async def _recording(system: System, library: Library, lesson: TeachRequest) -> Recording:
    if lesson.stream and lesson.attempt is not None:
        return await system.attempts.find(library, lesson.stream, lesson.attempt, lesson.label)
    if lesson.stream and lesson.last is not None:
        return await last_seconds(system.broker, library, lesson.stream, lesson.last)
    return Trajectory(**lesson.model_dump(exclude={"label", "last", "attempt", "kind", "name"}), recording=lesson.name)


def _example(library: Library, example_id: str) -> AnyExample:
    if example_id not in library.recordings:
        raise MissingError(f"the library has no example {example_id!r}")
    return library.recordings[example_id]
