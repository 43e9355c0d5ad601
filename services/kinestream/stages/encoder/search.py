"""Searches a stream's path as it grows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kinestream.decision.nms import NMS
from kinestream.paths.features import CODE
from kinestream.paths.preprocess import GAP, LIFT, RESTART, Position, Samples
from kinestream.paths.proposals import TIME, propose
from kinestream.paths.templates import Templates
from kinestream.stages.encoder.trail import Trail
from kinestream_schemas.spikes import Candidate, Spikes

MIN_STEP_S = 0.012  # faster sensors are thinned: a hand has nothing to say above 80 Hz
DROPOUT_S = 0.15  # a path is joined across lost points for this long
UNTIL_EVERY_S = 0.05  # how often the classifier hears that time has passed
MAX_CANDIDATES = 500  # in one record, which keeps it under Kafka's size limit
SPARE_ROWS = 8  # that are no longer needed, before they are dropped


class Search:
    """One visit to a trail, which leaves in `told` what the classifier must be told."""

    def __init__(self, stream: str, trail: Trail, templates: Mapping[int, Templates]) -> None:
        self._stream, self._trail, self._templates = stream, trail, templates
        self.told: list[Spikes] = []
        if trail.packed:
            trail.unpack()

    def extend(self, fixes: Samples, end: bool) -> None:
        trail, grew = self._trail, False
        for t, position, link in zip(*fixes):  # noqa: B905
            if link > LIFT and self._breaks(t, position, link):
                self._close()
                trail.run, grew = trail.run + (link == RESTART), False
            if not position or (trail.open and len(position) != trail.axes):
                continue
            if not trail.open:
                trail.axes = 2 if len(position) == 2 else 3
            elif link != LIFT and 0 < t - trail.last_t < MIN_STEP_S:
                continue
            trail.rows.fromlist([t, 0.0, 1.0 if trail.open and link != LIFT else 0.0, *position])
            trail.open, trail.last_t, grew = True, t, True
        if end:
            self._close()
        elif grew:
            self._search(settled=False)

    def flush(self) -> None:
        """Searches to the last point, on a copy: the sensor may only be late, and must find no trace of this."""
        copy = Search(self._stream, replace(self._trail, rows=self._trail.rows[:]), self._templates)
        copy._search(settled=True)
        self.told += copy.told
        self._trail.pack()

    def _breaks(self, t: float, position: Position, link: int) -> bool:
        gained_an_axis = len(position) > self._trail.axes
        return link >= GAP or t - self._trail.last_t > DROPOUT_S or gained_an_axis

    def _close(self) -> None:
        if (trail := self._trail).open:
            self._search(settled=True)
            trail.rows, trail.open, trail.examined = trail.rows[:0], False, 0

    def _search(self, settled: bool) -> None:
        trail, columns = self._trail, self._trail.columns
        count = len(trail.rows) // columns
        candidates, until, needless = [], trail.last_t, count
        if count and (templates := self._templates.get(trail.axes)):
            waiting = trail.examined
            found, trail.examined, needless = propose(
                np.ndarray((count, columns), np.float64, memoryview(trail.rows)), waiting, templates, settled
            )
            if found:
                spans = zip(found.starts.tolist(), found.ends.tolist(), found.volleys, strict=True)
                candidates = [Candidate(start=s, end=e, volley=volley.tobytes()) for s, e, volley in spans]
            # Points that were searched in haste are searched again if the path goes on.
            if (first_open := waiting if settled else trail.examined) < count:
                until = trail.rows[first_open * columns + TIME]
        if needless > SPARE_ROWS or needless == count:
            trail.rows, trail.examined = trail.rows[needless * columns :], max(trail.examined - needless, 0)
        self._tell(candidates, until, settled)

    def _tell(self, candidates: list[Candidate], until: float, settled: bool) -> None:
        """With no candidate, the classifier needs the time only while it may be holding one."""
        trail = self._trail
        if candidates:
            trail.last_end = candidates[-1].end
        elif trail.last_end is None or (until < trail.told_until + UNTIL_EVERY_S and not settled):
            return
        trail.told_until = until
        if settled or until > (trail.last_end or 0.0) + NMS.max_hold_s:
            trail.last_end = None
        for first in range(0, max(len(candidates), 1), MAX_CANDIDATES):
            following = candidates[first + MAX_CANDIDATES : first + MAX_CANDIDATES + 1]
            spikes = Spikes(
                stream=self._stream,
                run=trail.run,
                code=CODE,
                dimensions=trail.axes,
                candidates=candidates[first : first + MAX_CANDIDATES],
                until=following[0].end if following else until,
                settled=settled and not following,
            )
            self.told.append(spikes)
