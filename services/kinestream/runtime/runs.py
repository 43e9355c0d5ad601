"""A live stream's records as recordings again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.paths.examples import path_through
from kinestream.paths.preprocess import LIFT, RESTART, PreprocessState, Samples, joined, preprocess
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.lookback import Place
from kinestream.runtime.records import Record
from kinestream.times import RESTART_S, frame_time
from kinestream.vision.video import EncodedClip
from kinestream_schemas.library import StreamSettings
from kinestream_schemas.limits import MAX_GAP_S
from kinestream_schemas.topics import FRAMES, TRAJECTORIES
from kinestream_schemas.trajectories import TimeUnit


@dataclass(frozen=True)
class Run:
    """What a stream sent between two ends or restarts of its clock. Times are seconds; no other setting is applied."""

    place: Place
    recording: Trajectory | EncodedClip
    t: Floats
    offsets: Integers  # of each point's or frame's record
    received: Floats  # and that record's time
    ended: bool

    @property
    def seconds(self) -> float:
        return float(self.t[-1] - self.t[0])

    def between(self, start: float, end: float) -> "Run":
        part = slice(int(self.t.searchsorted(start)), int(self.t.searchsorted(end, side="right")))
        return Run(self.place, self.recording[part], self.t[part], self.offsets[part], self.received[part], self.ended)


def runs_in(place: Place, records: Sequence[Record], stream: str, unit: TimeUnit | None) -> list[Run]:
    """Oldest first. Records that the services refuse are left out."""
    return list((_camera_runs if place[0] is FRAMES else _path_runs)(place, records, stream, unit))


def _path_runs(place: Place, records: Sequence[Record], stream: str, unit: TimeUnit | None) -> Iterator[Run]:
    cursor, settings = PreprocessState(), StreamSettings(time_unit=unit, max_gap=MAX_GAP_S)
    read: list[Samples] = []
    sources: list[Record] = []
    for record in records:
        with suppress(ValueError):
            read.append(preprocess(cursor, TRAJECTORIES.read(record.value or b""), settings, record.timestamp / 1000))
            sources += [record] * len(read[-1][0])
    times, positions, links = joined(read)
    for first, stop in pairwise([*np.flatnonzero(np.equal(links, RESTART)).tolist(), len(times)]):
        strokes = np.cumsum(np.equal(links[first:stop], LIFT))
        path = path_through(times[first:stop], positions[first:stop], strokes).replace(stream=stream)
        assert path.t is not None
        yield _run(place, path, path.t, sources[first:stop], ended=stop < len(times) or cursor.t is None)


def _camera_runs(place: Place, records: Sequence[Record], stream: str, unit: TimeUnit | None) -> Iterator[Run]:
    shots: list[tuple[float, bytes, Record]] = []

    def taken(ended: bool) -> Iterator[Run]:
        if shots:
            times, images, sources = zip(*shots, strict=True)
            reel = EncodedClip(np.maximum.accumulate(times), images, stream=stream)
            yield _run(place, reel, reel.t, sources, ended)
            shots.clear()

    for record in records:
        with suppress(ValueError):
            frame = FRAMES.read(record.value or b"", record.headers)
            t = frame_time(frame, unit, record.timestamp / 1000)
            if shots and t < shots[-1][0] - RESTART_S:
                yield from taken(ended=True)
            shots.append((t, frame.image, record))
            if frame.end:
                yield from taken(ended=True)
    yield from taken(ended=False)


def _run(place: Place, recording: Trajectory | EncodedClip, t: Floats, sources: Sequence[Record], ended: bool) -> Run:
    offsets, stamps = np.array([(record.offset, record.timestamp) for record in sources]).T
    return Run(place, recording, t, offsets, stamps / 1000, ended)
