"""Routes that report what the streams and the services are doing."""

import asyncio
from contextlib import suppress
from typing import Annotated, cast

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from kinestream.engine import Engine
from kinestream.errors import MissingError
from kinestream.gateway import limits
from kinestream.gateway.app_state import AppState
from kinestream.monitoring.status import Status
from kinestream.paths.examples import trace_with_settings
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings.modality import LiveRecording
from kinestream.recordings.thumbnails import Picture, heatmap
from kinestream.transport.recent import last_seconds
from kinestream.vision.video import EncodedClip
from kinestream_schemas.gateway import Attempt, Source

router = APIRouter(tags=["Watching"])

PLOT_POINTS = 160  # A path is thinned to this many points, each of which is a row and a column of its plot.
MAX_PLOT_S = 30  # This bounds how much video one request can have decoded.


@router.get("/streams", response_model_exclude_none=True)
async def list_streams(
    request: Request, limit: Annotated[int, Query(ge=1, le=limits.MAX_LISTED_STREAMS)] = 200
) -> list[Source]:
    """The most recently heard first, however they were published."""
    state = AppState.of(request)
    return state.streams.latest(await state.library(), limit)


@router.get("/streams/{stream}", response_model_exclude_none=True)
async def show_stream(stream: str, request: Request) -> Source:
    """Whether it is live, and what keeps it from firing."""
    state = AppState.of(request)
    return state.streams.describe(await state.library(), stream)


@router.get("/streams/{stream}/attempts", response_model_exclude_none=True)
async def list_attempts(stream: str, request: Request) -> list[Attempt]:
    """Its latest bursts of movement, accepted and rejected, newest first. Any can be taught by its id."""
    state, is_quiet = AppState.of(request), True
    engine = await state.engine()
    with suppress(MissingError):
        is_quiet = state.streams.describe(engine.library, stream).state == "quiet"
    return await state.attempts.recent(engine, stream, is_quiet)


@router.get("/streams/{stream}/recurrence", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def plot_recurrence(
    stream: str, request: Request, last: Annotated[float, Query(gt=0, le=MAX_PLOT_S)] = 5
) -> Response:
    """How far apart every two moments of its last seconds are. Black is alike, and time runs right and up."""
    state = AppState.of(request)
    engine = await state.engine()
    recording = await last_seconds(state.broker, engine.library, stream, last)
    picture = await asyncio.to_thread(_plot, engine, recording)
    return Response(picture.data, media_type=picture.media_type)


@router.get("/services")
async def list_services(request: Request) -> dict[str, Status]:
    """Each service's health, and the library that it is serving where that is known."""
    state = AppState.of(request)
    return {**await state.services.statuses(), **await state.statuses()}


def _plot(engine: Engine, recording: LiveRecording) -> Picture:
    from kinestream.stages.matcher.recurrence import recurrence_matrix

    if not isinstance(recording, Trajectory):
        return heatmap(engine.recurrence_plot(cast(EncodedClip, recording))[1])
    points = trace_with_settings(recording, engine.library.settings_for(recording.stream_id))[:, 1:]
    return heatmap(
        recurrence_matrix(points[np.linspace(0, len(points) - 1, min(len(points), PLOT_POINTS)).astype(int)])
    )
