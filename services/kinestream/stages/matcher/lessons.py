"""The model of a library. Watching its clips is the slow part, so what was seen is kept for the next one."""

from collections.abc import Iterable, Mapping
from functools import cache
from threading import Lock

from cachetools import LRUCache, cached

from kinestream.stages.matcher.films import Film
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.model import Model
from kinestream.stages.matcher.pieces import Lesson
from kinestream.stages.matcher.synthetic_negatives import synthetic_negatives
from kinestream.stages.matcher.training import train
from kinestream.vision.pictures import decode
from kinestream_schemas.library import ClipExample
from kinestream_schemas.names import BACKGROUND

# The actor's box depends on their distance and on what moves, so a small library is watched at three sizes.
ZOOMS, FEW_FRAMES = (1.0, 1.45, 0.72), 3000
KEPT_FRAMES = 20_000  # about 15 kB each


def film_of(times: Iterable[float], images: Iterable[bytes], method: Method, zoom: float = 1.0) -> Film:
    return Film.watched(zip(times, map(decode, images), strict=True), method, zoom)


@cached(LRUCache(1), key=lambda clips, method: (tuple(clips), method), lock=Lock())
def model_of(clips: Mapping[str, ClipExample], method: Method) -> Model | None:
    """From examples by their ids. None if they show no action."""
    if all(clip.label == BACKGROUND for clip in clips.values()):
        return None
    few = sum(len(clip.t) for clip in clips.values() if clip.label != BACKGROUND) <= FEW_FRAMES
    lessons = [
        Lesson(clip.label, example, _watched(example, clip, method, zoom))
        for example, clip in clips.items()
        for zoom in (ZOOMS if few and clip.label != BACKGROUND else ZOOMS[:1])
    ]
    return train([*lessons, *_invented(method)], method)


@cached(
    LRUCache(KEPT_FRAMES, getsizeof=lambda film: len(film.t)),
    key=lambda example, _, method, zoom: (example, method, zoom),
    lock=Lock(),
)
def _watched(example: str, clip: ClipExample, method: Method, zoom: float) -> Film:
    return film_of(clip.t, clip.frames, method, zoom)


@cache
def _invented(method: Method) -> list[Lesson]:
    return [Lesson(BACKGROUND, "", Film.watched(shots, method)) for shots in synthetic_negatives()]
