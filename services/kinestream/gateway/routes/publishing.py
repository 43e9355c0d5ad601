"""Points and frames come in."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream.errors import InputError, error_context
from kinestream.gateway.routes.bodies import one_or_many, takes
from kinestream.gateway.system import System
from kinestream.records import ProducerRecord
from kinestream_schemas.frames import Frame
from kinestream_schemas.gateway import Accepted
from kinestream_schemas.trajectories import Points, TimeUnit

router = APIRouter(tags=["Publishing"])

IMAGE = takes({"type": "string", "format": "binary"}, "image/jpeg", "image/png")


@router.post(
    "/streams/{stream:path}/points", status_code=202, response_model=Accepted, openapi_extra=takes(one_or_many(Points))
)
async def publish_points(stream: str, request: Request) -> Response:
    """One point, columns of points, or an array of either. The answer comes once the broker has them."""
    system = System.of(request)
    return await _publish(system, system.intake.points(stream, await request.body()))


@router.post("/streams/{stream:path}/frames", status_code=202, response_model=Accepted, openapi_extra=IMAGE)
async def publish_frame(
    stream: str,
    request: Request,
    t: Annotated[str | None, Query(description="Seconds, from any origin. If absent, the time of arrival.")] = None,
    time_unit: TimeUnit | None = None,
    end: Annotated[bool | None, Query(description="This is the last frame of a run.")] = None,
) -> Response:
    """One JPEG or PNG file. The parameters may be headers instead. The answer comes once the broker has it."""
    system, image = System.of(request), await request.body()
    given = [*request.headers.items(), *request.query_params.items()]
    with error_context("the frame"):
        frame = Frame.from_record(image, [(name, text.encode()) for name, text in given])
    return await _publish(system, system.intake.frame(stream, frame))


async def _publish(system: System, reading: Awaitable[list[ProducerRecord]]) -> Response:
    with system.measures.errors.count_exceptions(InputError):
        records = await reading
    await system.send(records)
    return Response(b'{"records":%d}' % len(records), 202, media_type="application/json")
