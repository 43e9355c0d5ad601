"""What a stream tried lately and what became of it. All is read back from the topics, so any replica can answer."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import aclosing, suppress
from itertools import islice

from cachetools import LRUCache

from kinestream.engine import Engine
from kinestream.errors import InputError, MissingError
from kinestream.gateway.activity_segments import Burst, bursts_of
from kinestream.library.library import Library
from kinestream.matches import GESTURE_THRESHOLD, Match
from kinestream.recordings import BY_TOPIC
from kinestream.recordings.modality import LiveRecording, Run
from kinestream.transport.bus import Broker
from kinestream.transport.lookback import TooFarBack, look_back
from kinestream.transport.recent import name_for, recent_runs
from kinestream_schemas.gateway import Attempt
from kinestream_schemas.names import BACKGROUND, as_label
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.topics import RECOGNITIONS

LOOK_BACK_S, MOST = 60.0, 12  # of the stream's own time, and attempts
CONTEXT_S, CONTEXT_RECORDS = 0.6, 500  # the second among those of all its partition's streams
EFFORT_BYTES = 64 * 2**20
_ID = re.compile(r"([tf])(\d{1,9})_(\d{1,18})_(-?[\d.]+(?:e-?\d+)?)_(-?[\d.]+(?:e-?\d+)?)", re.ASCII)


class Attempts:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._matches: LRUCache[tuple[str, str, str], Match | str] = LRUCache(1000)
        self._turn = asyncio.Lock()  # one of them at a time may fit a model, or watch video

    async def recent(self, engine: Engine, stream: str, is_quiet: bool) -> list[Attempt]:
        """Newest first."""
        async with self._turn:
            runs, library = list[Run](), engine.library
            with suppress(TooFarBack):
                async with aclosing(recent_runs(self._broker, library, stream, effort_bytes=EFFORT_BYTES)) as tails:
                    async for runs in tails:
                        if len(runs) > MOST or sum(run.seconds for run in runs) > LOOK_BACK_S:
                            break
            runs = runs[-MOST:]
            events = await self._events(stream, runs[0].received[0]) if runs else []
            return await asyncio.to_thread(list, islice(self._judged(engine, runs, events, is_quiet), MOST))

    async def find(self, library: Library, stream: str, attempt: str, label: str) -> LiveRecording:
        """Ready to teach. Background keeps its surroundings, since a false event could be cut in other ways too."""
        margin_s = CONTEXT_S if as_label(label) == BACKGROUND else 0.0
        try:
            initial, partition, offset, *times = match.groups() if (match := _ID.fullmatch(attempt)) else ()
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
                            recording=name_for(part)
                        )
                        if run is not runs[0] or run.t[0] <= start - margin_s:
                            return found
        if found is not None:
            return found
        raise MissingError(f"the stream {stream!r} has no such attempt, or it is no longer kept")

    async def _events(self, stream: str, since: float) -> list[Recognition]:
        events: list[Recognition] = []
        extents = {RECOGNITIONS: await self._broker.offset_range(RECOGNITIONS)}
        with suppress(TooFarBack):
            async with aclosing(look_back(self._broker, dict(extents.items()), stream, EFFORT_BYTES)) as tails:
                async for _, records in tails:
                    events = []
                    for record in records:
                        with suppress(ValueError):
                            events.append(RECOGNITIONS.read(record.value or b""))
                    if records[0].timestamp < 1000 * since:
                        break
        return [event for event in {event.id: event for event in events}.values() if event.kind != "object"]

    def _judged(self, engine: Engine, runs: list[Run], events: list[Recognition], is_quiet: bool) -> Iterator[Attempt]:
        taught = {example.name: example.label for example in engine.library.recordings.values()}
        for run in reversed(runs):
            own = [event for event in events if _gave(run, event)]
            events = [event for event in events if event not in own]
            recent = run.between(run.t[-1] - LOOK_BACK_S, run.t[-1])
            own = [event for event in own if event.start >= recent.t[0]]
            for burst in reversed(bursts_of(recent, own, is_over=run.ended or is_quiet)):
                with suppress(InputError):  # it has nothing to show
                    part = run.between(burst.start, burst.end)
                    yield self._attempt(engine, part, burst, taught.get(name_for(part)))

    def _attempt(self, engine: Engine, part: Run, burst: Burst, taught: str | None) -> Attempt:
        stream = part.recording.stream_id
        picture = BY_TOPIC[part.place[0]].preview(part.recording, engine.library.settings_for(stream))
        event, closest = burst.event, None if burst.event else self._closest(engine, part)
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
        """Or why there is none."""
        if (key := (engine.library.version, part.recording.stream_id, _id_of(part))) not in self._matches:
            self._matches[key] = _closest_match(engine, part)
        return self._matches[key]


def _closest_match(engine: Engine, part: Run) -> Match | str:
    if (kind := BY_TOPIC[part.place[0]].kind) not in engine.library.taught_kinds:
        return f"No {kind} is taught yet."
    try:
        return next(iter(engine.classify(part.recording)), "Too little moves.")
    except InputError as error:
        return f"{str(error)[0].upper()}{str(error)[1:]}."


def _id_of(part: Run) -> str:
    topic, partition = part.place
    return f"{topic.name[0]}{partition}_{part.offsets[-1]}_{float(part.t[0])!r}_{float(part.t[-1])!r}"


def _gave(run: Run, event: Recognition) -> bool:
    """Of several runs with the same times, the newest that had reached the event's end when it was decided."""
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
    needed = f"needs {threshold:.2f}" if BY_TOPIC[part.place[0]].kind == "gesture" else "is too low to fire"
    return f"The closest is {closest.label} at {closest.score:.2f}, which {needed}."
