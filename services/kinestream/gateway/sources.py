"""Which streams are sending, and what keeps one from firing."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache, TTLCache
from pydantic import BaseModel

from kinestream.diagnostics import CANNOT_FIRE
from kinestream.errors import MissingError, explain
from kinestream.gateway import limits
from kinestream.library.library import Library
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import Excerpt
from kinestream.records import Record
from kinestream.runtime.streams import SILENCE_S
from kinestream_schemas.gateway import Source
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.topics import DEAD_LETTERS, Topic

QUIET_S = SILENCE_S[1]
MAX_REASON_LENGTH = 2048


@dataclass(slots=True)
class Heard:
    topic: Topic[BaseModel]
    at: float


class Sources:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._heard: OrderedDict[str, Heard] = OrderedDict()  # the longest quiet first
        self._refusals: LRUCache[str, tuple[str, float]] = LRUCache(limits.MAX_SOURCES)  # why, and when
        # A stream's last records take far more room than its row, so they go when the services forget the stream.
        self._excerpts = TTLCache[str, list[Excerpt]](limits.MAX_SOURCES, STREAM_EXPIRY_S, clock)

    def __len__(self) -> int:
        return len(self._heard)

    def observe(self, topic: Topic[BaseModel], records: list[Record], are_new: bool) -> None:
        """A new record counts as heard now, since its sender's clock may be wrong."""
        if topic not in (*BY_TOPIC, DEAD_LETTERS):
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
                    self._refusals[check_stream_id(stream)] = reason[:MAX_REASON_LENGTH], at

    def latest(self, library: Library, count: int) -> list[Source]:
        streams = sorted(self._heard, key=lambda stream: -self._heard[stream].at)
        return [self.describe(library, stream) for stream in streams[:count]]

    def describe(self, library: Library, stream: str) -> Source:
        if (heard := self._heard.get(stream)) is None:
            raise MissingError(f"nothing has been heard from the stream {stream!r}")
        settings, quiet_s = library.settings_for(stream), max(self._clock() - heard.at, 0)
        try:
            problem = BY_TOPIC[heard.topic].diagnose(self._excerpts.get(stream, []), settings, library)
        except ValueError as error:
            problem = f"its last record was refused: {explain(error)}"
        else:
            refusal, refused_at = self._refusals.get(stream, ("", 0.0))
            if refusal and refused_at > heard.at - QUIET_S:
                problem = f"a recent record was refused: {refusal}"
        return Source(
            id=stream,
            kind=BY_TOPIC[heard.topic].source_kind,
            state="live" if quiet_s < QUIET_S else "quiet",
            quiet_s=round(quiet_s, 1),
            problem=problem or None,
            settings=settings,
        )

    def _hear(self, stream: str, topic: Topic[BaseModel], records: list[Record], at: float) -> None:
        if (heard := self._heard.get(stream)) is None or heard.topic is not topic:
            heard = self._heard[check_stream_id(stream)] = Heard(topic, at)
            self._excerpts.pop(stream, None)
            if len(self._heard) > limits.MAX_SOURCES:
                self._heard.popitem(last=False)
        self._heard.move_to_end(stream)
        heard.at = at
        modality = BY_TOPIC[topic]
        count = modality.excerpts_needed
        newest = map(modality.excerpt, records[-count:])
        self._excerpts[stream] = [*self._excerpts.get(stream, ()), *newest][-count:]
