"""Keeps the recent part of a stream's path, and searches it as it grows."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from kinestream.arrays import Floats
from kinestream.paths.features import CODE
from kinestream.paths.following import GAP, LIFT, RESTART, Fixes, Position
from kinestream.paths.proposals import MAX_HOLD_S, TIME, TRACE, needless_points, propose
from kinestream.paths.templates import Templates
from kinestream_schemas.spikes import Candidate, Spikes

MIN_STEP_S = 0.012  # faster sensors are thinned: a hand has nothing to say above 80 Hz
DROPOUT_S = 0.15  # a path is joined across lost points for this long
UNTIL_EVERY_S = 0.05  # how often the classifier hears that time has passed
MAX_CANDIDATES = 500  # in one record, which keeps it under Kafka's size limit

StoredFloats = Annotated[
    Floats,
    PlainValidator(lambda text: np.frombuffer(b64decode(text), dtype="<f8").copy()),
    PlainSerializer(lambda array: b64encode(array.astype("<f8").tobytes()).decode()),
]


@dataclass(slots=True)
class Trail:
    """The unbroken path that a stream is drawing."""

    run: int = -1
    axes: Literal[2, 3] = 2
    rows: StoredFloats = field(default_factory=lambda: np.empty(0))  # its track, flattened
    open: bool = False  # whether the next point continues it
    examined: int = 0  # rows
    last_t: float = 0.0  # of the newest row
    told_until: float = 0.0
    last_end: float | None = None  # of the last candidate, while the classifier may still be holding one


class Search:
    """One visit to a trail, which yields what the classifier must be told."""

    def __init__(self, stream: str, trail: Trail, templates: Mapping[int, Templates]) -> None:
        self._stream, self._trail, self._templates = stream, trail, templates
        self._new_rows: list[float] = []

    def extend(self, fixes: Fixes, end: bool) -> Iterator[Spikes]:
        trail = self._trail
        for t, position, link in zip(*fixes):  # noqa: B905
            if link > LIFT and self._breaks(t, position, link):
                yield from self._close()
                trail.run += link == RESTART
            if not position or (trail.open and len(position) != trail.axes):
                continue
            if not trail.open:
                trail.axes = 2 if len(position) == 2 else 3
            elif link != LIFT and 0 < t - trail.last_t < MIN_STEP_S:
                continue
            self._new_rows += (t, 0.0, trail.open and link != LIFT, *position)
            trail.open, trail.last_t = True, t
        if end:
            yield from self._close()
        elif self._new_rows:
            yield from self._search(settled=False)

    def settle(self) -> Iterator[Spikes]:
        """Searches to the last point, on a copy: the sensor may only be late, and must find no trace of this."""
        return Search(self._stream, replace(self._trail), self._templates)._search(settled=True)

    def _breaks(self, t: float, position: Position, link: int) -> bool:
        gained_an_axis = len(position) > self._trail.axes
        return link >= GAP or t - self._trail.last_t > DROPOUT_S or gained_an_axis

    def _close(self) -> Iterator[Spikes]:
        if self._trail.open:
            yield from self._search(settled=True)
            trail = self._trail
            trail.rows, trail.open, trail.examined = np.empty(0), False, 0

    def _search(self, settled: bool) -> Iterator[Spikes]:
        trail = self._trail
        track = np.concatenate((trail.rows, self._new_rows)).reshape(-1, TRACE + 1 + trail.axes)
        self._new_rows = []
        candidates, until, needless = [], trail.last_t, len(track)
        if len(track) and (templates := self._templates.get(trail.axes)):
            waiting = trail.examined
            found, trail.examined = propose(track, trail.examined, templates, to_end=settled)
            if found:
                spans = zip(found.starts.tolist(), found.ends.tolist(), found.volleys, strict=True)
                candidates = [Candidate(start=s, end=e, volley=volley.tobytes()) for s, e, volley in spans]
            # Points that were searched in haste are searched again if the path goes on.
            if (first_open := waiting if settled else trail.examined) < len(track):
                until = float(track[first_open, TIME])
            needless = needless_points(track, trail.examined, templates)
        trail.rows, trail.examined = track[needless:].flatten(), max(trail.examined - needless, 0)
        yield from self._tell(candidates, until, settled)

    def _tell(self, candidates: list[Candidate], until: float, settled: bool) -> Iterator[Spikes]:
        """With no candidate, the classifier needs the time only while it may be holding one."""
        trail = self._trail
        if candidates:
            trail.last_end = candidates[-1].end
        elif trail.last_end is None or (until < trail.told_until + UNTIL_EVERY_S and not settled):
            return
        trail.told_until = until
        if settled or until > (trail.last_end or 0.0) + MAX_HOLD_S:
            trail.last_end = None
        for first in range(0, max(len(candidates), 1), MAX_CANDIDATES):
            following = candidates[first + MAX_CANDIDATES : first + MAX_CANDIDATES + 1]
            yield Spikes(
                stream=self._stream,
                run=trail.run,
                code=CODE,
                dimensions=trail.axes,
                candidates=candidates[first : first + MAX_CANDIDATES],
                until=following[0].end if following else until,
                settled=settled and not following,
            )
