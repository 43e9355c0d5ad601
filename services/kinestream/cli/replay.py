"""Plays recordings into a running system."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kinestream.client import Client
from kinestream.errors import InputError
from kinestream.files.stored import StoredPath
from kinestream.paths.examples import apply_settings
from kinestream.paths.preprocess import PreprocessState
from kinestream.paths.trajectory import MESSAGE_POINTS
from kinestream_schemas.library import StreamSettings

MESSAGE_EVERY_S = 0.02
LONGEST_WAIT_S = 5.0  # a longer gap, or a wild timestamp, is not sat through
PACED_POINTS, FAST_STREAMS = 500, 16  # read ahead for each stream; and how many are sent at once when there is no pace


class Take(NamedTuple):
    path: StoredPath
    settings: StreamSettings  # to apply before it is sent


def own_settings(flags: StreamSettings, live: StreamSettings) -> StreamSettings:
    """A file's flags, but not those that the services will apply as the stream's settings."""
    asked = flags.model_dump(exclude_none=True, exclude={"time_unit"})
    for name, value in asked.items():
        if getattr(live, name) != value and (getattr(live, name) is not None or name == "max_gap"):
            raise InputError(f"{name} differs from the stream's; change that with `kinestream stream set`")
    own = {name: value for name, value in asked.items() if getattr(live, name) is None}
    return StreamSettings(**own, time_unit=live.time_unit)


def prepare(path: StoredPath, flags: StreamSettings, live: StreamSettings) -> Take:
    path.check_times(live.time_unit)
    return Take(path, own_settings(flags, live))


async def replay(client: Client, takes: Sequence[Take], fast: bool, advance: Callable[[int], None]) -> None:
    """Streams play side by side. The takes of one stream follow each other, each as a run of its own."""
    by_stream = defaultdict(list)
    for take in takes:
        by_stream[take.path.stream].append(take)
    waiting = iter(by_stream.values())

    async def player() -> None:
        for stream_takes in waiting:
            for take in stream_takes:
                await _play(client, take, fast, advance)

    await asyncio.gather(*(player() for _ in range(FAST_STREAMS if fast else len(by_stream))))


async def _play(client: Client, take: Take, fast: bool, advance: Callable[[int], None]) -> None:
    preprocess_state, unsent, last_due = PreprocessState(), len(take.path), time.monotonic()
    for raw in take.path.pieces(MESSAGE_POINTS if fast else PACED_POINTS):
        last_t, piece = (
            preprocess_state.t,
            apply_settings(raw, take.settings, keep_lost=True, preprocess_state=preprocess_state),
        )
        if raw.t is not None and not (raw.time_unit or take.settings.time_unit):
            piece = piece.replace(time_unit=None)  # The stream may have a unit that we were not allowed to read.
        assert piece.t is not None
        steps_s = np.diff(piece.t, prepend=piece.t[0] if last_t is None else last_t)
        due, sent = last_due + np.cumsum(np.clip(steps_s, 0, LONGEST_WAIT_S)), 0
        while sent < len(piece):
            if not fast:
                await asyncio.sleep(max(due[sent] - time.monotonic(), MESSAGE_EVERY_S if sent else 0))
            until = len(piece) if fast else max(int(due.searchsorted(time.monotonic(), side="right")), sent + 1)
            unsent -= until - sent
            await client.publish(take.path.stream_id, piece[sent:until], end=not unsent)
            advance(until - sent)
            sent = until
        last_due = float(due[-1])
