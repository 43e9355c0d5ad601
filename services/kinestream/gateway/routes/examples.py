"""Teaching and forgetting."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream.errors import MissingError
from kinestream.gateway.routes.bodies import body_of, takes
from kinestream.gateway.system import System
from kinestream.gateway.thumbnails import thumbnail
from kinestream.library.contents import Change, Library
from kinestream.library.summaries import summaries_of, summary_of
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.recent import last_seconds
from kinestream.vision.video import VideoSource
from kinestream_schemas.gateway import Changed, ExampleSummary, Lesson, Taught
from kinestream_schemas.library import ClipExample, Example
from kinestream_schemas.names import as_label

router = APIRouter(prefix="/examples", tags=["Teaching"])


@router.get("", response_model_exclude_none=True)
async def list_examples(request: Request, label: str | None = None) -> list[ExampleSummary]:
    """Gestures and then clips, each in the order of their labels. Unusable ones come last, with a `problem`."""
    summaries = summaries_of(await System.of(request).library())
    return [summary for summary in summaries if label is None or summary.label in (label, as_label(label))]


@router.post("", status_code=201, response_model_exclude_none=True, openapi_extra=takes(Lesson.model_json_schema()))
async def teach(request: Request) -> Taught:
    """From columns, from the last seconds of a live stream, or from an attempt.

    An attempt that was taught before takes the new label in place of the old.
    """
    system, lesson = System.of(request), await body_of(request, Lesson, "the example")
    engine = await system.engine()
    recording = await _recording(system, engine.library, lesson)
    example_id, example = await asyncio.to_thread(engine.lesson, lesson.label, recording, lesson.kind)

    def plan(library: Library) -> Change:
        others = library.recordings.items() if lesson.attempt else ()
        earlier = (f"{e.kind}/{other}" for other, e in others if e.name == example.name and other != example_id)
        return library.plan([example], earlier)

    return Taught(**dict(await system.change(plan)), example=summary_of(example_id, example))


@router.delete("")
async def forget_label(request: Request, label: Annotated[str, Query(min_length=1)]) -> Changed:
    """All of a label's examples, and its settings."""
    return await System.of(request).change(lambda library: library.forgetting(label))


@router.delete("/{id}")
async def forget_example(id: str, request: Request) -> Changed:
    """One example."""

    def plan(library: Library) -> Change:
        if not (change := library.plan(remove=[f"gesture/{id}", f"action/{id}"])):
            raise MissingError(f"the library has no example {id!r}")
        return change

    return await System.of(request).change(plan)


@router.get("/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def show_thumbnail(id: str, request: Request) -> Response:
    """A path as SVG, or a clip's middle frame as JPEG."""
    picture = await asyncio.to_thread(thumbnail, _example(await System.of(request).library(), id))
    return Response(picture.data, media_type=picture.media_type)


async def _recording(system: System, library: Library, lesson: Lesson) -> Trajectory | VideoSource:
    if lesson.stream and lesson.attempt is not None:
        return await system.attempts.find(library, lesson.stream, lesson.attempt, lesson.label)
    if lesson.stream and lesson.last is not None:
        return await last_seconds(system.broker, library, lesson.stream, lesson.last)
    return Trajectory(**lesson.model_dump(exclude={"label", "last", "attempt", "kind", "name"}), recording=lesson.name)


def _example(library: Library, example_id: str) -> Example | ClipExample:
    if example_id not in library.recordings:
        raise MissingError(f"the library has no example {example_id!r}")
    return library.recordings[example_id]
