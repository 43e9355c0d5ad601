"""Validates the points and frames that clients send, and turns them into records.

What a service would make a dead letter of is refused here, while its sender can still be told why.
"""

import asyncio
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter

from kinestream.errors import InputError, error_context
from kinestream.gateway.limits import MAX_POINTS_BYTES
from kinestream.library.library import Library
from kinestream.records import ProducerRecord, frame_record, points_record
from kinestream.times import in_seconds
from kinestream.vision.pictures import decode_picture, encode_jpeg
from kinestream_schemas.frames import Frame
from kinestream_schemas.limits import MAX_MESSAGE_POINTS, MAX_RECORD_BYTES, MAX_TIME_S
from kinestream_schemas.topics import TRAJECTORIES
from kinestream_schemas.trajectories import Points, TimeUnit

CHECKED_SIDE = 32  # A frame is validated by decoding it at this size, which reads a whole JPEG but is much quicker.
_POINTS_ARRAY = TypeAdapter(list[Points])


class Ingest:
    def __init__(self, library: Callable[[], Awaitable[Library]]) -> None:
        self._library = library

    async def points(self, stream: str, body: bytes) -> list[ProducerRecord]:
        """The body is one message of the `trajectories` topic, or an array of them."""
        with error_context("the points"):
            if len(body) > MAX_POINTS_BYTES:
                raise InputError(f"they may have up to {MAX_POINTS_BYTES:,} bytes; send them in parts")
            if body.lstrip().startswith(b"["):
                messages = _POINTS_ARRAY.validate_json(body)
                if len(messages) > MAX_MESSAGE_POINTS:
                    raise InputError(f"an array may hold up to {MAX_MESSAGE_POINTS:,} messages")
                values = [message.model_dump_json(exclude_unset=True).encode() for message in messages]
            else:
                messages, values = [TRAJECTORIES.read(body)], [body]
        for message in messages:
            await self._check_times(stream, message.t, message.time_unit)
        return [points_record(stream, value) for value in values]

    async def frame(self, stream: str, frame: Frame) -> list[ProducerRecord]:
        """A frame that is too large for a record, such as a phone's photograph, is downsized."""
        await self._check_times(stream, [] if frame.t is None else [frame.t], frame.time_unit)
        if len(frame.image) > MAX_RECORD_BYTES:
            frame = frame.model_copy(update={"image": await asyncio.to_thread(_downsized, frame.image)})
        else:
            await asyncio.to_thread(decode_picture, frame.image, "L", CHECKED_SIDE)
        return [frame_record(stream, frame)]

    async def _check_times(self, stream: str, times: list[float], unit: TimeUnit | None) -> None:
        """Refuses times that are too large in their unit. Only large ones need the library, for the stream's unit."""
        if times and max(max(times), -min(times)) >= MAX_TIME_S:
            in_seconds(times, unit or (await self._library()).settings_for(stream).time_unit)


def _downsized(image: bytes) -> bytes:
    return encode_jpeg(decode_picture(image, "RGB"))
