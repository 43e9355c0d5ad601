"""Action spotting: finds actions in an uncut stream with sliding windows.

Every few frames, windows of several lengths that end at the newest frame are scored. Those that are accepted go to an
`IntervalScheduler`, which keeps the best set that does not overlap, and merges consecutive windows of one label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

import numpy as np

from kinestream.decision.decider import Decider
from kinestream.decision.detection import TemporalDetection
from kinestream.decision.scheduling import IntervalScheduler, WeightedDetection
from kinestream.stages.matcher.feature_sequence import SEGMENTATION, FeatureSequence, Span
from kinestream.stages.matcher.frame_features import CONTEXT_FRAMES, FrameRecord
from kinestream.stages.matcher.model import ActionModel


@dataclass(frozen=True)
class SpottingTuning:
    hop_s: float = 0.3  # The time from one search to the next.
    window_count: int = 8  # A search tries this many lengths, from the longest span that can be scored downward.
    window_ratio: float = 1.4  # Each length is this many times the next.
    onset_rest_s: float = 0.25  # A window also starts wherever movement follows a rest this long.
    brief_s: float = 1.0  # Any movement holds many windows shorter than this, and each is a poor sample of it.
    min_brief_score: float = 0.6  # Such a window therefore needs this score, which is above the usual threshold.
    baseline_score: float = 0.45  # A window's weight in the scheduler is its score above this, times its duration.
    moving_delay_s: float = 1.5  # While the actor keeps moving, a decision waits this much longer for a better window.
    moving_energy_share: float = 0.2  # They keep moving if a later frame has this share of the window's peak energy.
    max_bridge_s: float = 2.5  # Two windows of one action may have this much unrecognized movement between them.


TUNING = SpottingTuning()

_WINDOW_LENGTHS_S = SEGMENTATION.max_span_s / TUNING.window_ratio ** np.arange(TUNING.window_count)


@dataclass(slots=True)
class Spotter:
    """The search in one run of one stream."""

    searched_until: float | None = None
    scheduler: IntervalScheduler = field(default_factory=IntervalScheduler)

    def advance(
        self, frames: list[FrameRecord], model: ActionModel | None, decider: Decider, closing: bool = False
    ) -> list[TemporalDetection]:
        """Searches the frames that were added since the last search, and returns the actions that have ended.

        With `closing`, every action counts as ended. Frames that no window can need again are deleted from the list.
        """
        if not frames:
            return []
        now, searched_until = frames[-1].t, -inf if self.searched_until is None else self.searched_until
        if not closing and now - searched_until < TUNING.hop_s:
            return []
        new = [frame for frame in frames if frame.t > searched_until]
        if model and any(frame.energy > SEGMENTATION.min_energy for frame in new):
            sequence = FeatureSequence.from_records(frames)
            if windows := self._windows(sequence, self._earliest_start(frames), len(frames) - len(new), model):
                for accepted in _accepted(sequence, windows, model, decider):
                    self.scheduler.offer(accepted)
        self.searched_until = now
        max_pause_s = model.max_pause_s if model else 0.0
        ended = self.scheduler.release(lambda chosen: closing or _has_ended(chosen, frames, max_pause_s))
        del frames[: max(self._earliest_start(frames) - CONTEXT_FRAMES, 0)]
        return ended

    def _earliest_start(self, frames: list[FrameRecord]) -> int:
        """The index of the first frame at which a window may still start, or the list's length if there is none."""
        decided_until = self.scheduler.decided_until
        since = max(frames[-1].t - SEGMENTATION.max_span_s, -inf if decided_until is None else decided_until)
        possible = (i for i, frame in enumerate(frames) if frame.t > since and frame.energy > SEGMENTATION.min_energy)
        return next(possible, len(frames))

    def _windows(self, sequence: FeatureSequence, earliest: int, first_new: int, model: ActionModel) -> list[Span]:
        """The temporal proposals: windows that end in a new frame and whose timing could be that of some action.

        A window starts at a standard length before the newest frame, at the end of a window that is winning so far, or
        at an onset of movement. They are returned in the order of their ends.
        """
        t, last = sequence.t, len(sequence.t) - 1
        if earliest > last:
            return []
        moving = sequence.moving_frames(Span(earliest, last))
        onsets = moving[1:][np.diff(t[moving]) >= TUNING.onset_rest_s]
        winning_ends = [chosen.detection.end for chosen in self.scheduler.best_set()]
        start_times = [*(t[last] - _WINDOW_LENGTHS_S), *winning_ends]
        starts = [*t.searchsorted(start_times, side="right").tolist(), *onsets.tolist()]
        spans = {sequence.trimmed(Span(max(start, earliest), last)) for start in starts}
        min_duration_s = min(action.min_duration_s for action in model.actions)
        max_duration_s = max(action.max_duration_s for action in model.actions)
        windows = [
            span
            for span in spans
            if span
            and span.last >= first_new
            and _has_timing(sequence, span, min_duration_s, max_duration_s, model.max_pause_s)
        ]
        return sorted(windows, key=lambda span: (span.last, span.first))


def _accepted(
    sequence: FeatureSequence, windows: list[Span], model: ActionModel, decider: Decider
) -> Iterator[WeightedDetection]:
    """Scores the windows, and yields those whose best action passes the threshold and has the right timing."""
    vectors = model.vectors(sequence, windows)
    for span, vector, scores in zip(windows, vectors, model.scores(vectors), strict=True):
        action, score, seconds = model.actions[int(scores.argmax())], float(scores.max()), sequence.seconds(span)
        if not decider.accepts(action.label, score) or (seconds < TUNING.brief_s and score < TUNING.min_brief_score):
            continue
        if not _has_timing(sequence, span, action.min_duration_s, action.max_duration_s, action.max_pause_s):
            continue
        start, end = float(sequence.t[span.first]), float(sequence.t[span.last])
        peak = float(sequence.energy[span.frames].max())
        moving_since = _moving_since(sequence, span, peak, action.max_pause_s)
        yield WeightedDetection(
            TemporalDetection.of(
                decider.matches(model.labels, scores, limit=2), start, end, action.nearest_example(vector)
            ),
            weight=(score - TUNING.baseline_score) * seconds,
            joins_from=max(start - TUNING.max_bridge_s, moving_since - action.max_pause_s),
            peak=peak,
        )


def _has_timing(sequence: FeatureSequence, span: Span, min_s: float, max_s: float, max_pause_s: float) -> bool:
    """Whether the span's duration and its longest rest are within these limits."""
    return min_s <= sequence.seconds(span) <= max_s and sequence.seconds(sequence.longest_rest(span)) <= max_pause_s


def _moving_since(sequence: FeatureSequence, span: Span, peak: float, max_pause_s: float) -> float:
    """The time since which the actor has been moving when the span starts, if short pauses are ignored."""
    before = slice(1, span.first)  # The first frame's energy is unreliable, because it may have no frame before it.
    is_moving = sequence.energy[before] > SEGMENTATION.min_energy_share * peak
    times = np.append(sequence.t[before][is_moving], sequence.t[span.first])
    return float(times[np.diff(times, prepend=-inf) > max_pause_s][-1])


def _has_ended(chosen: WeightedDetection, frames: list[FrameRecord], max_pause_s: float) -> bool:
    """Whether so much time has passed since a window that its action cannot just be pausing."""
    end, min_energy = chosen.detection.end, TUNING.moving_energy_share * chosen.peak
    kept_moving = any(frame.t > end and frame.energy > min_energy for frame in frames)
    return frames[-1].t - end >= max_pause_s + TUNING.moving_delay_s * kept_moving
