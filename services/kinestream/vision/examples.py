"""Turns a cut clip into a library example: checks that it shows movement, thins its frames and compresses them."""

from collections.abc import Iterator
from itertools import islice, pairwise, starmap

import numpy as np

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream.times import RESTART_S
from kinestream.vision.frame_difference import compare_frames, shrink_and_blur
from kinestream.vision.pictures import decode_picture, encode_jpeg
from kinestream.vision.video import FRAME_RATE_ADVICE, MAX_FRAME_GAP_S, VideoSource, survives_thinning
from kinestream_schemas.library import ClipExample, StreamSettings
from kinestream_schemas.limits import MAX_CLIP_S
from kinestream_schemas.names import BACKGROUND

MIN_CHANGED_PIXELS = 2.0  # If fewer pixels change from one frame to the next, nothing moved in that step.
MIN_MOVING_STEPS = 4  # A clip of an action must move in this many steps.


def make_clip_example(label: str, name: str | None, video: VideoSource, settings: StreamSettings) -> ClipExample:
    """Raises an InputError that gives the reason if the clip cannot be an example."""
    times, images = thinned_jpegs(video, settings)
    if len(times) <= MIN_MOVING_STEPS:
        raise InputError("it is too short to show a movement; an action needs half a second")
    if min(np.diff(times)) > MAX_FRAME_GAP_S:
        raise InputError(FRAME_RATE_ADVICE)
    if label != BACKGROUND and len(list(islice(_moving_steps(images), MIN_MOVING_STEPS))) < MIN_MOVING_STEPS:
        raise InputError("nothing moves in it")
    return ClipExample(label=label, name=name, t=times, frames=images)


def thinned_jpegs(video: VideoSource, settings: StreamSettings) -> tuple[list[float], list[bytes]]:
    """The times and JPEG files of the frames that the matcher would use if this were a live stream."""
    times: list[float] = []
    images: list[bytes] = []
    for t, picture in video.timed_frames():
        if times and t < times[-1] - RESTART_S:
            raise InputError(f"its time goes back from {times[-1]:g} to {t:g} s; cut it there")
        if times and t - times[0] > MAX_CLIP_S:
            raise InputError(f"it is longer than {MAX_CLIP_S:.0f} s; cut it, and check that its times are seconds")
        if survives_thinning(t, times[-1] if times else None):
            times.append(t)
            images.append(encode_jpeg(np.flip(picture, axis=1) if settings.mirror else picture))
    return times, images


def _moving_steps(images: list[bytes]) -> Iterator[float]:
    return (
        pixels
        for pixels in starmap(changed_pixels, pairwise(map(decode_picture, images)))
        if pixels >= MIN_CHANGED_PIXELS
    )


def changed_pixels(before: ImageArray, after: ImageArray) -> float:
    """How many pixels changed between two gray frames, counted at the size at which frames are compared."""
    if before.shape != after.shape:
        return 0.0
    changed, _ = compare_frames(shrink_and_blur(before), shrink_and_blur(after), after.shape)
    return float(changed.sum())
