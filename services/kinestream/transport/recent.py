"""Reads a live stream's latest runs back from its topic, so that a user can teach what has just happened."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from kinestream.errors import InputError, MissingError
from kinestream.library.library import Library
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import LiveRecording, Run
from kinestream.transport.bus import Broker, OffsetRange
from kinestream.transport.lookback import EFFORT_BYTES, PartitionId, look_back
from kinestream_schemas.limits import MAX_CLIP_S, MAX_NAME_LENGTH, STREAM_EXPIRY_S


async def recent_runs(
    broker: Broker,
    library: Library,
    stream: str,
    up_to: tuple[PartitionId, int] | None = None,
    effort_bytes: int = EFFORT_BYTES,
) -> AsyncGenerator[list[Run], None]:
    """Yields the stream's runs again and again, each time from further back. The first run may lack its beginning.

    `up_to` gives the partition and the offset of the last record to read.
    """
    offset_ranges = {topic: await broker.offset_range(topic) for topic in ([up_to[0][0]] if up_to else BY_TOPIC)}
    if up_to:
        (topic, partition), last_offset = up_to
        firsts, ends = offset_ranges[topic]
        offset_ranges[topic] = OffsetRange(
            firsts, {n: min(end, last_offset + 1) for n, end in ends.items() if n == partition}
        )
    unit = library.settings_for(stream).time_unit
    async with aclosing(look_back(broker, offset_ranges, stream, effort_bytes)) as tails:
        async for partition_id, records in tails:
            if runs := await asyncio.to_thread(
                list, BY_TOPIC[partition_id[0]].runs(partition_id, records, stream, unit)
            ):
                yield runs


async def last_seconds(broker: Broker, library: Library, stream: str, seconds: float) -> LiveRecording:
    """The last `seconds` that the stream sent, by its own clock. It reaches no further back than its last run."""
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
    return part.recording.replace(recording=recording_name(part))


def recording_name(run: Run) -> str:
    """A name for the run's recording, which differs from that of every other recording of its stream."""
    return f"{run.recording.stream} at {run.t[0]:.2f} s, record {run.offsets[-1]}"[-MAX_NAME_LENGTH:].strip()
