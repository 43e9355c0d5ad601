"""What a live stream did lately."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from kinestream.errors import InputError, MissingError
from kinestream.library.library import Library
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import LiveRecording, Run
from kinestream.transport.bus import Broker, OffsetRange
from kinestream.transport.lookback import EFFORT_BYTES, TopicPartition, look_back
from kinestream_schemas.limits import MAX_CLIP_S, MAX_NAME_LENGTH, STREAM_EXPIRY_S


async def recent_runs(
    broker: Broker,
    library: Library,
    stream: str,
    up_to: tuple[TopicPartition, int] | None = None,
    effort_bytes: int = EFFORT_BYTES,
) -> AsyncGenerator[list[Run], None]:
    """Its runs, each time from further back, so the first may lack its beginning. `up_to` names a last record."""
    extents = {topic: await broker.offset_range(topic) for topic in ([up_to[0][0]] if up_to else BY_TOPIC)}
    if up_to:
        (topic, partition), last_offset = up_to
        firsts, ends = extents[topic]
        extents[topic] = OffsetRange(
            firsts, {n: min(end, last_offset + 1) for n, end in ends.items() if n == partition}
        )
    unit = library.settings_for(stream).time_unit
    async with aclosing(look_back(broker, extents, stream, effort_bytes)) as tails:
        async for place, records in tails:
            if runs := await asyncio.to_thread(list, BY_TOPIC[place[0]].runs(place, records, stream, unit)):
                yield runs


async def last_seconds(broker: Broker, library: Library, stream: str, seconds: float) -> LiveRecording:
    """By the stream's own clock, up to the last that it sent, and from no further back than its run began."""
    if not 0 < seconds <= MAX_CLIP_S:
        raise InputError(f"the last seconds of a stream must be more than 0 and up to {MAX_CLIP_S:.0f}")
    runs: list[Run] = []
    async with aclosing(recent_runs(broker, library, stream)) as tails:
        async for runs in tails:
            if len(runs) > 1 or runs[0].seconds > seconds:
                break
    if not runs:
        raise MissingError(
            f"the stream {stream!r} has sent nothing usable in the last {STREAM_EXPIRY_S / 60:.0f} minutes"
        )
    part = runs[-1].between(runs[-1].t[-1] - seconds, runs[-1].t[-1])
    return part.recording.replace(recording=name_for(part))


def name_for(run: Run) -> str:
    """One that tells it from every other recording of its stream."""
    return f"{run.recording.stream} at {run.t[0]:.2f} s, record {run.offsets[-1]}"[-MAX_NAME_LENGTH:].strip()
