"""Runs the search for proposals on a stream's path as it grows, and builds the records for the classifier.

Each record carries a watermark, `Spikes.until`: no later candidate will end before that time. The classifier needs it
to know when a detection can no longer be replaced.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kinestream.decision.nms import NMS
from kinestream.paths.features import FEATURE_VERSION
from kinestream.paths.preprocess import GAP, LIFT, RESTART, Position, Samples
from kinestream.paths.proposals import TIME, propose
from kinestream.paths.templates import Templates
from kinestream.stages.encoder.buffer import PointBuffer
from kinestream_schemas.spikes import Candidate, Spikes


@dataclass(frozen=True)
class EncodingTuning:
    min_step_s: float = 0.012  # Faster sensors are thinned, because a hand's movement has no detail above 80 Hz.
    max_dropout_s: float = 0.15  # A path is joined across lost points for this long.
    watermark_every_s: float = 0.05  # With no candidates, a record is sent when the watermark has advanced this far.
    max_candidates: int = 500  # In one record, which keeps it under Kafka's size limit.
    max_expired_rows: int = 8  # Dropping rows copies the buffer, so wait until more than this many have expired.


ENCODING = EncodingTuning()


class CandidateSearch:
    """Searches one stream's buffer, for one input record or one flush. The output records collect in `emitted`."""

    def __init__(self, stream: str, buffer: PointBuffer, templates: Mapping[int, Templates]) -> None:
        self._stream, self._buffer, self._templates = stream, buffer, templates
        self.emitted: list[Spikes] = []
        if buffer.compressed:
            buffer.decompress()

    def extend(self, samples: Samples, end: bool) -> None:
        """Adds points to the path and searches them. `end` says that the run ends with them."""
        buffer, grew = self._buffer, False
        for t, position, transition in zip(*samples):  # noqa: B905
            if transition > LIFT and self._breaks(t, position, transition):
                self._close()
                buffer.run, grew = buffer.run + (transition == RESTART), False
            if not position or (buffer.open and len(position) != buffer.axes):
                continue
            if not buffer.open:
                buffer.axes = 2 if len(position) == 2 else 3
            elif transition != LIFT and 0 < t - buffer.last_t < ENCODING.min_step_s:
                continue
            buffer.rows.fromlist([t, 0.0, 1.0 if buffer.open and transition != LIFT else 0.0, *position])
            buffer.open, buffer.last_t, grew = True, t, True
        if end:
            self._close()
        elif grew:
            self._search(settled=False)

    def flush(self) -> None:
        """Searches up to the last point without waiting for lookahead, because the sensor has fallen silent.

        This works on a copy. The sensor may only be late, and its next points must then give the same candidates.
        """
        copy = CandidateSearch(self._stream, replace(self._buffer, rows=self._buffer.rows[:]), self._templates)
        copy._search(settled=True)
        self.emitted += copy.emitted
        self._buffer.compress()

    def _breaks(self, t: float, position: Position, transition: int) -> bool:
        """Whether the path must start anew at a point that is lost, or that follows lost points or a gap."""
        gained_an_axis = len(position) > self._buffer.axes
        return transition >= GAP or t - self._buffer.last_t > ENCODING.max_dropout_s or gained_an_axis

    def _close(self) -> None:
        if (buffer := self._buffer).open:
            self._search(settled=True)
            buffer.rows, buffer.open, buffer.examined = buffer.rows[:0], False, 0

    def _search(self, settled: bool) -> None:
        buffer, columns = self._buffer, self._buffer.columns
        count = len(buffer.rows) // columns
        candidates, watermark, expired = [], buffer.last_t, count
        if count and (templates := self._templates.get(buffer.axes)):
            waiting = buffer.examined
            found, buffer.examined, expired = propose(
                np.ndarray((count, columns), np.float64, memoryview(buffer.rows)), waiting, templates, settled
            )
            if found:
                spans = zip(found.starts.tolist(), found.ends.tolist(), found.volleys, strict=True)
                candidates = [Candidate(start=s, end=e, volley=volley.tobytes()) for s, e, volley in spans]
            # Points that were searched without their lookahead are searched again if the path goes on.
            if (first_open := waiting if settled else buffer.examined) < count:
                watermark = buffer.rows[first_open * columns + TIME]
        if expired > ENCODING.max_expired_rows or expired == count:
            buffer.rows, buffer.examined = buffer.rows[expired * columns :], max(buffer.examined - expired, 0)
        self._emit(candidates, watermark, settled)

    def _emit(self, candidates: list[Candidate], watermark: float, settled: bool) -> None:
        """Sends the candidates. A watermark alone is sent only while the classifier may be holding a detection."""
        buffer = self._buffer
        if candidates:
            buffer.last_end = candidates[-1].end
        elif buffer.last_end is None or (watermark < buffer.watermark + ENCODING.watermark_every_s and not settled):
            return
        buffer.watermark = watermark
        if settled or watermark > (buffer.last_end or 0.0) + NMS.max_hold_s:
            buffer.last_end = None
        size = ENCODING.max_candidates
        for first in range(0, max(len(candidates), 1), size):
            following = candidates[first + size : first + size + 1]
            spikes = Spikes(
                stream=self._stream,
                run=buffer.run,
                code=FEATURE_VERSION,
                dimensions=buffer.axes,
                candidates=candidates[first : first + size],
                until=following[0].end if following else watermark,
                settled=settled and not following,
            )
            self.emitted.append(spikes)
