"""Plays recordings into a running system at the pace at which they were recorded, as `publish` does.

`replay` sends trajectories through a client. `Playback` paces a video, which the caller then publishes.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from kinestream.client import Client
from kinestream.errors import InputError
from kinestream.files.spool import SpooledTrajectory
from kinestream.paths.examples import apply_settings
from kinestream.paths.preprocess import PreprocessState
from kinestream.paths.trajectory import MESSAGE_POINTS
from kinestream.vision.video import TimedFrame, VideoSource
from kinestream_schemas.library import StreamSettings

MESSAGE_INTERVAL_S = 0.02  # Points that fall due within this time of each other share a message.
MAX_WAIT_S = 5.0  # A longer gap in a recording, or a wild timestamp, is not waited out.
READ_AHEAD_POINTS = 500  # For each paced stream. It is small because all of a file's streams play at once.
MAX_FAST_STREAMS = 16  # How many streams are sent at once when there is no pacing.


class ReplayJob(NamedTuple):
    path: SpooledTrajectory
    settings: StreamSettings  # These are applied before it is sent.

    @classmethod
    def checked(cls, path: SpooledTrajectory, requested: StreamSettings, live: StreamSettings) -> Self:
        """Raises `InputError` now for what the services would refuse or misread. `live` is the stream's settings."""
        path.check_times(live.time_unit)
        return cls(path, sender_settings(requested, live))


def sender_settings(requested: StreamSettings, live: StreamSettings) -> StreamSettings:
    """The requested settings that the sender must apply, because they are not among the stream's `live` ones."""
    asked = requested.model_dump(exclude_none=True, exclude={"time_unit"})
    for name, value in asked.items():
        if getattr(live, name) != value and (getattr(live, name) is not None or name == "max_gap"):
            raise InputError(f"{name} differs from the stream's; change that with `kinestream stream set`")
    own = {name: value for name, value in asked.items() if getattr(live, name) is None}
    return StreamSettings(**own, time_unit=live.time_unit)


async def replay(client: Client, jobs: Sequence[ReplayJob], fast: bool, advance: Callable[[int], None]) -> None:
    """Streams play concurrently. The jobs of one stream follow each other, each as a run of its own.

    `advance` is called with the number of points in each message that is sent.
    """
    by_stream = defaultdict(list)
    for job in jobs:
        by_stream[job.path.stream].append(job)
    waiting = iter(by_stream.values())

    async def player() -> None:
        for stream_jobs in waiting:
            for job in stream_jobs:
                await _play(client, job, fast, advance)

    await asyncio.gather(*(player() for _ in range(MAX_FAST_STREAMS if fast else len(by_stream))))


async def _play(client: Client, job: ReplayJob, fast: bool, advance: Callable[[int], None]) -> None:
    preprocess_state, unsent, last_due = PreprocessState(), len(job.path), time.monotonic()
    for raw in job.path.pieces(MESSAGE_POINTS if fast else READ_AHEAD_POINTS):
        last_t = preprocess_state.t
        piece = apply_settings(raw, job.settings, keep_lost=True, preprocess_state=preprocess_state)
        if raw.t is not None and not (raw.time_unit or job.settings.time_unit):
            piece = piece.replace(time_unit=None)  # The stream may have a unit that we were not allowed to read.
        assert piece.t is not None
        steps_s = np.diff(piece.t, prepend=piece.t[0] if last_t is None else last_t)
        due, sent = last_due + np.cumsum(np.clip(steps_s, 0, MAX_WAIT_S)), 0
        while sent < len(piece):
            if not fast:
                await asyncio.sleep(max(due[sent] - time.monotonic(), MESSAGE_INTERVAL_S if sent else 0))
            until = len(piece) if fast else max(int(due.searchsorted(time.monotonic(), side="right")), sent + 1)
            unsent -= until - sent
            await client.publish(job.path.stream_id, piece[sent:until], end=not unsent)
            advance(until - sent)
            sent = until
        last_due = float(due[-1])


class Playback(VideoSource):
    """A video that yields each frame only when it is due, unless it is `fast`. `frames` counts the frames so far."""

    def __init__(self, source: VideoSource, mirror: bool, fast: bool) -> None:
        super().__init__(stream=source.stream)
        self._source, self._mirror, self._fast = source, mirror, fast
        self.frames = 0

    def timed_frames(self) -> Iterator[TimedFrame]:
        due, last = 0.0, None
        for t, picture in self._source.timed_frames():
            if last is None or not 0 <= t - last <= MAX_WAIT_S:
                due = time.monotonic()
            elif not self._fast:
                due += t - last
                time.sleep(max(due - time.monotonic(), 0))
            last, self.frames = t, self.frames + 1
            yield t, np.fliplr(picture) if self._mirror else picture
