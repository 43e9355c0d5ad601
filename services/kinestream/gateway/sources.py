"""Which streams are sending, and what keeps one from firing."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from pydantic import BaseModel

from kinestream.errors import MissingError, explain
from kinestream.gateway import limits
from kinestream.library.contents import Library
from kinestream.library.obstacles import (
    ALL_GAPS,
    CANNOT_FIRE,
    GAPS,
    NO_ACTION,
    USELESS_CLOCK,
    USELESS_STEPS,
    gesture_obstacle,
)
from kinestream.paths.preprocess import GAP, PreprocessState, joined, preprocess
from kinestream.runtime.records import Headers, Record
from kinestream.runtime.streams import SILENCE_S
from kinestream.times import frame_time
from kinestream.vision.video import LONGEST_STEP_S
from kinestream_schemas.frames import HEADERS
from kinestream_schemas.gateway import Source
from kinestream_schemas.library import StreamSettings
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.topics import DEAD_LETTERS, FRAMES, SENSOR_TOPICS, TRAJECTORIES, Topic

QUIET_S = SILENCE_S[1]
KEPT_BYTES = 2048  # of each of a path's last records. A smaller one is read only when somebody asks about it.

Value = TypeVar("Value")


class Sample(NamedTuple):
    value: bytes
    headers: Headers
    received: float


@dataclass(slots=True)
class Heard:
    topic: Topic[BaseModel]
    at: float
    samples: list[Sample] = field(default_factory=list)


class Sources:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._heard: OrderedDict[str, Heard] = OrderedDict()  # the longest quiet first
        self._refusals: LRUCache[str, tuple[str, float]] = LRUCache(limits.MAX_SOURCES)  # why, and when

    def __len__(self) -> int:
        return len(self._heard)

    def observe(self, topic: Topic[BaseModel], records: list[Record], are_new: bool) -> None:
        """A new record counts as heard now, since its sender's clock may be wrong."""
        if topic not in (*SENSOR_TOPICS, DEAD_LETTERS):
            return
        by_key = defaultdict(list)
        for record in records:
            by_key[record.key].append(record)
        now = self._clock()
        for key, own in by_key.items():
            at = now if are_new else min(own[-1].timestamp / 1000, now)
            with suppress(ValueError):
                stream = (key or b"").decode()
                if topic is not DEAD_LETTERS:
                    self._hear(stream, topic, own, at)
                elif not (reason := DEAD_LETTERS.read(own[-1].value or b"").reason).startswith(CANNOT_FIRE):
                    self._refusals[check_stream_id(stream)] = reason[:KEPT_BYTES], at

    def latest(self, library: Library, count: int) -> list[Source]:
        streams = sorted(self._heard, key=lambda stream: -self._heard[stream].at)
        return [self.describe(library, stream) for stream in streams[:count]]

    def describe(self, library: Library, stream: str) -> Source:
        if (heard := self._heard.get(stream)) is None:
            raise MissingError(f"nothing has been heard from the stream {stream!r}")
        settings, quiet_s = library.settings_for(stream), max(self._clock() - heard.at, 0)
        try:
            problem = (_camera_obstacle if heard.topic is FRAMES else _path_obstacle)(heard.samples, settings, library)
        except ValueError as error:
            problem = f"its last record was refused: {explain(error)}"
        else:
            refusal, refused_at = self._refusals.get(stream, ("", 0.0))
            if refusal and refused_at > heard.at - QUIET_S:
                problem = f"a recent record was refused: {refusal}"
        return Source(
            id=stream,
            kind="camera" if heard.topic is FRAMES else "path",
            state="live" if quiet_s < QUIET_S else "quiet",
            quiet_s=round(quiet_s, 1),
            problem=problem or None,
            settings=settings,
        )

    def _hear(self, stream: str, topic: Topic[BaseModel], records: list[Record], at: float) -> None:
        if (heard := self._heard.get(stream)) is None or heard.topic is not topic:
            heard = self._heard[check_stream_id(stream)] = Heard(topic, at)
            if len(self._heard) > limits.MAX_SOURCES:
                self._heard.popitem(last=False)
        self._heard.move_to_end(stream)
        heard.at = at
        count = USELESS_STEPS + 1 if topic is FRAMES else GAPS + 1
        heard.samples = [*heard.samples, *(_sample(topic, record) for record in records[-count:])][-count:]


def _sample(topic: Topic[BaseModel], record: Record) -> Sample:
    value, headers = record.value or b"", list[tuple[str, bytes]]()
    if topic is FRAMES:
        value, headers = b"", [(name, (text or b"")[:40]) for name, text in record.headers if name in HEADERS]
    elif len(value) > KEPT_BYTES:
        points = TRAJECTORIES.read(value)
        tails = {name: column[-GAPS - 1 :] for name, column in points if isinstance(column, list)}
        value = points.model_copy(update=tails).model_dump_json().encode()
    return Sample(value, headers, record.timestamp / 1000)


def _path_obstacle(samples: list[Sample], settings: StreamSettings, library: Library) -> str:
    cursor = PreprocessState()
    read = _readable(samples, lambda s: preprocess(cursor, TRAJECTORIES.read(s.value), settings, s.received))
    _, positions, links = joined(read)
    if len(links) > GAPS and set(links[1:]) == {GAP}:
        return ALL_GAPS
    axes = max(map(len, positions), default=0)
    return gesture_obstacle(axes, library.gesture_axes) if axes or not library.gesture_axes else ""


def _camera_obstacle(samples: list[Sample], settings: StreamSettings, library: Library) -> str:
    times = _readable(samples, lambda s: frame_time(FRAMES.read(b"", s.headers), settings.time_unit, s.received))
    steps = [after - before for before, after in pairwise(times)]
    if "action" not in library.clip_kinds:
        return NO_ACTION
    return USELESS_CLOCK if len(steps) >= USELESS_STEPS and not any(0 < s <= LONGEST_STEP_S for s in steps) else ""


def _readable(samples: list[Sample], read: Callable[[Sample], Value]) -> Iterator[Value]:
    """Only a fault in the last is raised."""
    for sample in samples[:-1]:
        with suppress(ValueError):
            yield read(sample)
    yield from map(read, samples[-1:])
