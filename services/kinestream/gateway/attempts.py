"""Lists a stream's recent attempts, explains why each did or did not fire, and finds one again to teach it.

An attempt is one activity segment of a stream. Nothing is stored about it: its id says where its records are, and
everything is read back from the topics, so any replica of the gateway can answer.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import aclosing, suppress
from itertools import islice

from cachetools import LRUCache

from kinestream.decision.detection import GESTURE_THRESHOLD, Match
from kinestream.engine import Engine
from kinestream.errors import InputError, MissingError
from kinestream.gateway.activity_segments import ActivitySegment, activity_segments
from kinestream.library.library import Library
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import LiveRecording, Run
from kinestream.transport.bus import Broker
from kinestream.transport.lookback import TooFarBack, look_back
from kinestream.transport.recent import recent_runs, recording_name
from kinestream_schemas.gateway import Attempt
from kinestream_schemas.names import BACKGROUND, as_label
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.topics import RECOGNITIONS

LOOK_BACK_S = 60.0  # Attempts are listed from this much of the stream's own time.
MAX_ATTEMPTS = 12  # Each one that is listed needs a thumbnail, and may need to be classified.
CONTEXT_S = 0.6  # An attempt that is taught as background keeps this much of the stream on each side.
CONTEXT_RECORDS = 500  # The later side is looked for in so many records, counting all of the partition's streams.
MAX_READ_BYTES = 64 * 2**20  # Listing gives up on older attempts once it has read back this much.
# The topic's initial, then the partition, the offset of the last record, the start and the end. See `_id_of`.
_ATTEMPT_ID = re.compile(r"([tf])(\d{1,9})_(\d{1,18})_(-?[\d.]+(?:e-?\d+)?)_(-?[\d.]+(?:e-?\d+)?)", re.ASCII)


class AttemptHistory:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        # By library version, stream and attempt, because the console asks about the same attempts repeatedly.
        self._matches: LRUCache[tuple[str, str, str], Match | str] = LRUCache(1000)
        self._lock = asyncio.Lock()  # Listing may fit a model or decode video, so only one request does so at a time.

    async def recent(self, engine: Engine, stream: str, is_quiet: bool) -> list[Attempt]:
        """The stream's latest attempts, newest first. If it `is_quiet`, its last movement counts as finished."""
        async with self._lock:
            runs, library = list[Run](), engine.library
            with suppress(TooFarBack):
                async with aclosing(recent_runs(self._broker, library, stream, effort_bytes=MAX_READ_BYTES)) as tails:
                    async for runs in tails:
                        if len(runs) > MAX_ATTEMPTS or sum(run.seconds for run in runs) > LOOK_BACK_S:
                            break
            runs = runs[-MAX_ATTEMPTS:]
            events = await self._events(stream, runs[0].received[0]) if runs else []
            return await asyncio.to_thread(
                list, islice(self._attempts_in(engine, runs, events, is_quiet), MAX_ATTEMPTS)
            )

    async def find(self, library: Library, stream: str, attempt: str, label: str) -> LiveRecording:
        """The recording of the attempt with this id, to be taught as `label`.

        Background keeps its surroundings, because the recognizer could cut the same false event in other ways too.
        """
        margin_s = CONTEXT_S if as_label(label) == BACKGROUND else 0.0
        try:
            initial, partition, offset, *times = match.groups() if (match := _ATTEMPT_ID.fullmatch(attempt)) else ()
            start, end = map(float, times)
        except ValueError:
            raise InputError("attempt must be an id from /v1/streams/{stream}/attempts") from None
        (topic,) = (topic for topic in BY_TOPIC if topic.name[0] == initial)
        up_to = (topic, int(partition)), int(offset) + CONTEXT_RECORDS
        async with aclosing(recent_runs(self._broker, library, stream, up_to)) as tails:
            found = None
            async for runs in tails:
                for run in runs:
                    if len((part := run.between(start, end)).t) and _id_of(part) == attempt:
                        found = run.between(start - margin_s, end + margin_s).recording.replace(
                            recording=recording_name(part)
                        )
                        if run is not runs[0] or run.t[0] <= start - margin_s:
                            return found
        if found is not None:
            return found
        raise MissingError(f"the stream {stream!r} has no such attempt, or it is no longer kept")

    async def _events(self, stream: str, since: float) -> list[Recognition]:
        """The stream's gestures and actions, without duplicates, back to at least this Kafka time."""
        events: list[Recognition] = []
        offset_ranges = {RECOGNITIONS: await self._broker.offset_range(RECOGNITIONS)}
        with suppress(TooFarBack):
            async with aclosing(look_back(self._broker, dict(offset_ranges.items()), stream, MAX_READ_BYTES)) as tails:
                async for _, records in tails:
                    events = []
                    for record in records:
                        with suppress(ValueError):
                            events.append(RECOGNITIONS.read(record.value or b""))
                    if records[0].timestamp < 1000 * since:
                        break
        return [event for event in {event.id: event for event in events}.values() if event.kind != "object"]

    def _attempts_in(
        self, engine: Engine, runs: list[Run], events: list[Recognition], is_quiet: bool
    ) -> Iterator[Attempt]:
        taught = {example.name: example.label for example in engine.library.recordings.values()}
        for run in reversed(runs):
            own = [event for event in events if _came_from(run, event)]
            events = [event for event in events if event not in own]
            recent = run.between(run.t[-1] - LOOK_BACK_S, run.t[-1])
            own = [event for event in own if event.start >= recent.t[0]]
            for segment in reversed(activity_segments(recent, own, is_over=run.ended or is_quiet)):
                with suppress(InputError):  # A segment that has no thumbnail is left out.
                    part = run.between(segment.start, segment.end)
                    yield self._attempt(engine, part, segment, taught.get(recording_name(part)))

    def _attempt(self, engine: Engine, part: Run, segment: ActivitySegment, taught: str | None) -> Attempt:
        stream = part.recording.stream_id
        picture = BY_TOPIC[part.topic_partition[0]].preview(part.recording, engine.library.settings_for(stream))
        event, closest = segment.event, None if segment.event else self._closest(engine, part)
        if taught:
            why = _why_taught(self._closest(engine, part) if taught == BACKGROUND else "")
        else:
            why = _why_accepted(event) if event else _why_rejected(engine.library, part, closest or "")
        return Attempt(
            id=_id_of(part),
            stream=stream,
            start=part.t[0],
            end=part.t[-1],
            accepted=event is not None,
            why=why,
            event=event,
            closest=closest.label if isinstance(closest, Match) else None,
            score=event.score if event else closest.score if isinstance(closest, Match) else None,
            taught=taught,
            thumbnail=picture.url(),
        )

    def _closest(self, engine: Engine, part: Run) -> Match | str:
        """The label that best matches this part of a run, or a sentence that says why there is none."""
        if (key := (engine.library.version, part.recording.stream_id, _id_of(part))) not in self._matches:
            self._matches[key] = _closest_match(engine, part)
        return self._matches[key]


def _closest_match(engine: Engine, part: Run) -> Match | str:
    if (kind := BY_TOPIC[part.topic_partition[0]].kind) not in engine.library.taught_kinds:
        return f"No {kind} is taught yet."
    try:
        return next(iter(engine.classify(part.recording)), "Too little moves.")
    except InputError as error:
        return f"{str(error)[0].upper()}{str(error)[1:]}."


def _id_of(part: Run) -> str:
    topic, partition = part.topic_partition
    return f"{topic.name[0]}{partition}_{part.offsets[-1]}_{float(part.t[0])!r}_{float(part.t[-1])!r}"


def _came_from(run: Run, event: Recognition) -> bool:
    """Whether the run covers the event's times, and had reached the event's end when that was decided.

    Several runs may have the same times, so the caller gives an event to the newest run for which this holds.
    """
    if not run.t[0] <= event.start <= event.end <= run.t[-1]:
        return False
    return event.received is None or bool(run.received[run.t.searchsorted(event.end)] <= event.received)


def _why_accepted(event: Recognition) -> str:
    rival = f", ahead of {event.runner_up} at {event.runner_up_score:.2f}" if event.runner_up_score else ""
    return f"It fired as {event.label} at {event.score:.2f}{rival}."


def _why_taught(closest: Match | str) -> str:
    if isinstance(closest, str) or not closest.accepted:
        return "It is in the library."
    return f"It is so like {closest.label} that it still fires. Teach more like it as none, or raise that threshold."


def _why_rejected(library: Library, part: Run, closest: Match | str) -> str:
    if isinstance(closest, str):
        return closest
    if closest.accepted:
        return (
            f"It did not fire, though cut out it fits {closest.label} at {closest.score:.2f}. That was taught since, "
            "or this came too fast, too slowly, or too close to other movement."
        )
    if not closest.score:
        return "It is like nothing that was taught."
    threshold = library.label_settings(closest.label).threshold or GESTURE_THRESHOLD
    needed = f"needs {threshold:.2f}" if BY_TOPIC[part.topic_partition[0]].kind == "gesture" else "is too low to fire"
    return f"The closest is {closest.label} at {closest.score:.2f}, which {needed}."
