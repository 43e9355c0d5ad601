"""Routes on which sensors publish points and frames."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kinestream.errors import InputError, error_context
from kinestream.gateway.app_state import AppState
from kinestream.gateway.routes.bodies import one_or_many, openapi_body
from kinestream.records import ProducerRecord
from kinestream_schemas.frames import Frame
from kinestream_schemas.gateway import Accepted
from kinestream_schemas.trajectories import Points, TimeUnit

router = APIRouter(tags=["Publishing"])

IMAGE = openapi_body({"type": "string", "format": "binary"}, "image/jpeg", "image/png")


@router.post(
    "/streams/{stream:path}/points",
    status_code=202,
    response_model=Accepted,
    openapi_extra=openapi_body(one_or_many(Points)),
)
async def publish_points(stream: str, request: Request) -> Response:
    """One point, columns of points, or an array of either. The answer comes once the broker has them."""
    state = AppState.of(request)
    return await _publish(state, state.ingest.points(stream, await request.body()))


@router.post("/streams/{stream:path}/frames", status_code=202, response_model=Accepted, openapi_extra=IMAGE)
async def publish_frame(
    stream: str,
    request: Request,
    t: Annotated[str | None, Query(description="Seconds, from any origin. If absent, the time of arrival.")] = None,
    time_unit: TimeUnit | None = None,
    end: Annotated[bool | None, Query(description="This is the last frame of a run.")] = None,
) -> Response:
    """One JPEG or PNG file. The parameters may be headers instead. The answer comes once the broker has it."""
    state, image = AppState.of(request), await request.body()
    given = [*request.headers.items(), *request.query_params.items()]
    with error_context("the frame"):
        frame = Frame.from_record(image, [(name, text.encode()) for name, text in given])
    return await _publish(state, state.ingest.frame(stream, frame))


async def _publish(state: AppState, reading: Awaitable[list[ProducerRecord]]) -> Response:
    with state.gateway_metrics.errors.count_exceptions(InputError):
        records = await reading
    await state.send(records)
    return Response(b'{"records":%d}' % len(records), 202, media_type="application/json")
