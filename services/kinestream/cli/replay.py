"""Plays recordings into a running system."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.client import Client
from kinestream.errors import InputError
from kinestream.paths.examples import upright
from kinestream.paths.trajectory import MESSAGE_POINTS, Trajectory, nominal_times
from kinestream_schemas.library import StreamSettings

MESSAGE_EVERY_S = 0.02
LONGEST_WAIT_S = 5.0  # a longer gap, or a wild timestamp, is not sat through


class Take(NamedTuple):
    path: Trajectory
    due_s: Floats  # for each point, from the first


def own_settings(flags: StreamSettings, live: StreamSettings) -> StreamSettings:
    """A file's flags, but not those that the services will apply as the stream's settings."""
    asked = flags.model_dump(exclude_none=True, exclude={"time_unit"})
    for name, value in asked.items():
        if getattr(live, name) != value and (getattr(live, name) is not None or name == "max_gap"):
            raise InputError(f"{name} differs from the stream's; change that with `kinestream stream set`")
    own = {name: value for name, value in asked.items() if getattr(live, name) is None}
    return StreamSettings(**own, time_unit=live.time_unit)


def prepare(path: Trajectory, flags: StreamSettings, live: StreamSettings) -> Take:
    ready = upright(path, own_settings(flags, live), keep_lost=True)
    t = nominal_times(len(path)) if ready.t is None else ready.t
    due_s = np.cumsum(np.clip(np.diff(t, prepend=t[:1]), 0, LONGEST_WAIT_S))
    return Take(ready.replace(t=t, stream=path.stream_id), due_s)


async def replay(client: Client, takes: Sequence[Take], fast: bool, advance: Callable[[int], None]) -> None:
    """Streams play side by side. The takes of one stream follow each other, each as a run of its own."""

    async def play(stream_takes: list[Take]) -> None:
        for path, due_s in stream_takes:
            began, sent = time.monotonic(), 0
            while sent < len(path):
                if not fast:
                    await asyncio.sleep(max(began + due_s[sent] - time.monotonic(), MESSAGE_EVERY_S))
                due = len(path) if fast else int(due_s.searchsorted(time.monotonic() - began, side="right"))
                until = min(max(due, sent + 1), sent + MESSAGE_POINTS)
                await client.publish(path.stream_id, path[sent:until], end=until == len(path))
                advance(until - sent)
                sent = until

    by_stream = defaultdict(list)
    for take in takes:
        by_stream[take.path.stream].append(take)
    await asyncio.gather(*map(play, by_stream.values()))
