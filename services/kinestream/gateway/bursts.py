"""Cuts a run into the bursts of movement that somebody may have meant something by."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from kinestream.arrays import BoolArray, ImageArray
from kinestream.errors import InputError
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.runs import Run
from kinestream.vision.video import SPACING_S, EncodedClip
from kinestream_schemas.recognitions import Recognition

REST_S = 0.6  # between two bursts
SHORTEST_S, LONGEST_S = 0.15, 10.0  # a run that ended within the longer is one burst: its sender has cut it
MARGIN_S = 0.1
WINDOW_S = 0.2  # a path moves where it gets this far within a window:
SHARE, NOISE_MARGIN = 0.1, 4.0  # such a share of its furthest, and so many times its jitter
CHANGE_SHARE, BUSY_PERCENTILE = 0.2, 95  # nobody sits quite still, so a scene is judged by its busier moments
MOST_AROUND = 3.0  # a burst so many times as long as its event is other movement, which the event was amid
REMEMBERED_STEPS = 20_000

_steps: LRUCache[tuple[int, int], float] = LRUCache(REMEMBERED_STEPS)  # a console asks about the same frames often


class Burst(NamedTuple):
    start: float
    end: float
    event: Recognition | None = None


def bursts_of(run: Run, events: Sequence[Recognition], is_over: bool) -> list[Burst]:
    """One for each event, and one for each burst that gave none. One that is still going on is left out."""
    spans = [(run.t[0], run.t[-1])] if run.ended and run.seconds <= LONGEST_S else _moving_spans(run)
    bursts = []
    for event in events:
        own = [span for span in spans if _overlap(span, event)]
        start, end = min([event.start, *(s for s, _ in own)]), max([event.end, *(e for _, e in own)])
        alone = sum(_overlap((start, end), other) for other in events) <= 1
        whole = alone and end - start <= MOST_AROUND * (event.end - event.start)
        bursts.append(Burst(float(start), float(end), event) if whole else Burst(event.start, event.end, event))
    for start, end in spans:
        finished = is_over or end < run.t[-1] - REST_S
        if finished and end - start >= SHORTEST_S and not any(_overlap((start, end), event) for event in events):
            bursts.append(Burst(float(max(start, end - LONGEST_S)), float(end)))
    return sorted(bursts, key=lambda burst: burst.end)


def _overlap(span: tuple[float, float], event: Recognition) -> bool:
    return bool(span[0] < event.end and event.start < span[1])


def _moving_spans(run: Run) -> list[tuple[float, float]]:
    recording = run.recording
    t = run.t[_path_moves(recording) if isinstance(recording, Trajectory) else _scene_moves(recording)]
    groups = np.split(t, np.flatnonzero(np.diff(t) > REST_S) + 1)
    return [(group[0] - MARGIN_S, group[-1] + MARGIN_S) for group in groups if len(group) > 1]


def _path_moves(path: Trajectory) -> BoolArray:
    assert path.t is not None
    points = np.column_stack([axis for axis in (path.x, path.y, path.z) if axis is not None])
    before, after = (np.minimum(path.t.searchsorted(path.t + s * WINDOW_S / 2), len(path) - 1) for s in (-1, 1))
    reach = np.nan_to_num(np.linalg.norm(points[after] - points[before], axis=1))
    bends = np.linalg.norm(np.diff(points, 2, axis=0), axis=1)
    jitter = np.median(known) if len(known := bends[~np.isnan(bends)]) else 0.0
    return np.asarray(reach > max(SHARE * reach.max(), NOISE_MARGIN * jitter))


def _scene_moves(reel: EncodedClip) -> BoolArray:
    from kinestream.vision.change import SMALL_SIDE
    from kinestream.vision.examples import LEAST_PIXELS, changed_pixels
    from kinestream.vision.pictures import decode

    small: Callable[[bytes], ImageArray] = lru_cache(maxsize=2)(lambda image: decode(image, "L", SMALL_SIDE))
    changes = np.zeros(len(reel.t))
    for index, earlier in enumerate((reel.t.searchsorted(reel.t - SPACING_S, side="right") - 1).tolist()):
        pair = reel.images[max(earlier, 0)], reel.images[index]
        if (key := (hash(pair[0]), hash(pair[1]))) not in _steps:
            _steps[key] = 0.0
            with suppress(InputError):
                _steps[key] = changed_pixels(*map(small, pair))
        changes[index] = _steps[key]
    return np.asarray(changes > max(CHANGE_SHARE * np.percentile(changes, BUSY_PERCENTILE), LEAST_PIXELS))
