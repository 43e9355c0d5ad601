"""Tracks which streams are sending and why one cannot fire, by watching the sensors' topics and the dead letters."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache, TTLCache
from pydantic import BaseModel

from kinestream.diagnostics import CANNOT_FIRE, CLOCK_DIAGNOSES
from kinestream.errors import MissingError, explain
from kinestream.gateway import limits
from kinestream.library.library import Library
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import Excerpt
from kinestream.records import Record
from kinestream.runtime.streams import MAX_SILENCE_S
from kinestream_schemas.dead_letters import DeadLetter
from kinestream_schemas.gateway import Source
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.names import check_stream_id
from kinestream_schemas.topics import DEAD_LETTERS, Topic

QUIET_S = MAX_SILENCE_S  # A stream is listed as quiet once it has sent nothing for this long.
MAX_REASON_LENGTH = 2048  # Anyone may write a dead letter, so only this many characters of its reason are kept.


@dataclass(slots=True)
class LastSeen:
    topic: Topic[BaseModel]
    at: float
    dropped: int = 0  # Its lost points and refused records.
    refused_offset: int = -1  # Several services report a refused record, and this keeps it from counting twice.


class StreamRegistry:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._last_seen: OrderedDict[str, LastSeen] = OrderedDict()  # The stream that has been quiet longest is first.
        # The reason and the time of each stream's last dead letter.
        self._refusals: LRUCache[str, tuple[str, float]] = LRUCache(limits.MAX_KNOWN_STREAMS)
        # What the encoder last reported of each stream's clock. It has seen whole runs, and the excerpts are short.
        self._clock_faults: LRUCache[str, str] = LRUCache(limits.MAX_KNOWN_STREAMS)
        # A stream's last records take far more room than its row, so they go when the services forget the stream.
        self._excerpts = TTLCache[str, list[Excerpt]](limits.MAX_KNOWN_STREAMS, STREAM_EXPIRY_S, clock)

    def __len__(self) -> int:
        return len(self._last_seen)

    def observe(self, topic: Topic[BaseModel], records: list[Record], are_new: bool) -> None:
        """A new record counts as seen now rather than at its timestamp, since its sender's clock may be wrong."""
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
                    self._update(stream, topic, own, at)
                else:
                    for record in own:
                        self._note_letter(check_stream_id(stream), DEAD_LETTERS.read(record.value or b""), at)

    def latest(self, library: Library, count: int) -> list[Source]:
        """Describes the `count` streams that sent most recently."""
        streams = sorted(self._last_seen, key=lambda stream: -self._last_seen[stream].at)
        return [self.describe(library, stream) for stream in streams[:count]]

    def describe(self, library: Library, stream: str) -> Source:
        if (seen := self._last_seen.get(stream)) is None:
            raise MissingError(f"nothing has been heard from the stream {stream!r}")
        settings, quiet_s = library.settings_for(stream), max(self._clock() - seen.at, 0)
        rate_hz = None
        try:
            problem, rate_hz, clock_works = BY_TOPIC[seen.topic].diagnose(
                self._excerpts.get(stream, []), settings, library
            )
        except ValueError as error:
            problem = f"its last record was refused: {explain(error)}"
        else:
            if clock_works:
                self._clock_faults.pop(stream, None)
            problem = problem or self._clock_faults.get(stream, "")
            refusal, refused_at = self._refusals.get(stream, ("", 0.0))
            if refusal and refused_at > seen.at - QUIET_S:
                problem = f"a recent record was refused: {refusal}"
        return Source(
            id=stream,
            kind=BY_TOPIC[seen.topic].source_kind,
            state="live" if quiet_s < QUIET_S else "quiet",
            quiet_s=round(quiet_s, 1),
            rate_hz=rate_hz,
            dropped_points=seen.dropped,
            problem=problem or None,
            settings=settings,
        )

    def _note_letter(self, stream: str, letter: DeadLetter, at: float) -> None:
        if letter.reason in CLOCK_DIAGNOSES:
            self._clock_faults[stream] = letter.reason
        elif not letter.reason.startswith(CANNOT_FIRE):
            self._refusals[stream] = letter.reason[:MAX_REASON_LENGTH], at
            seen = self._last_seen.get(stream)
            if seen and letter.topic.endswith(seen.topic.name) and letter.offset > seen.refused_offset:
                seen.dropped, seen.refused_offset = seen.dropped + 1, letter.offset

    def _update(self, stream: str, topic: Topic[BaseModel], records: list[Record], at: float) -> None:
        if (seen := self._last_seen.get(stream)) is None or seen.topic is not topic:
            seen = self._last_seen[check_stream_id(stream)] = LastSeen(topic, at)
            self._excerpts.pop(stream, None)
            if len(self._last_seen) > limits.MAX_KNOWN_STREAMS:
                self._last_seen.popitem(last=False)
        self._last_seen.move_to_end(stream)
        seen.at = at
        modality = BY_TOPIC[topic]
        seen.dropped += sum(map(modality.count_lost, records))
        count = modality.excerpts_needed
        newest = map(modality.excerpt, records[-count:])
        self._excerpts[stream] = [*self._excerpts.get(stream, ()), *newest][-count:]
