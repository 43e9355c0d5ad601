"""The recurrence plot of a whole recording, for a person to look at. Recognition does not use it."""

from collections.abc import Iterable

import numpy as np

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.stages.matcher.frame_features import CONTEXT_FRAMES, FeatureExtractor
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.recurrence import recurrence_matrix
from kinestream.vision.pictures import decode_picture, encode_jpeg
from kinestream.vision.video import TimedFrame

MAX_PLOT_FRAMES = 1000  # A longer recording shows every second frame, or every fourth, and so on.


def mean_recurrence_plot(frames: Iterable[TimedFrame], method: Method) -> tuple[Floats, Floats]:
    """The times of the frames shown, and the mean of the method's plots after each is scaled to a mean of 1."""
    extractor, shown, extracted, stride = FeatureExtractor(), [], 0, 1
    for t, picture in frames:
        if not extractor.accepts(t):
            continue
        # The round trip through JPEG gives the pixels that the matcher would get from a camera.
        frame = extractor.add(t, decode_picture(encode_jpeg(picture)), method)
        del extractor.frames[:-CONTEXT_FRAMES]
        if extracted % stride == 0:
            shown.append((t, frame.features.descriptors))
        extracted += 1
        if len(shown) > MAX_PLOT_FRAMES:
            shown, stride = shown[::2], 2 * stride
    if len(shown) < 2:
        raise InputError("it has too few frames for a recurrence plot")
    times, descriptors = zip(*shown, strict=True)
    plots = [recurrence_matrix(series) for series in zip(*descriptors, strict=True)]
    return np.array(times), np.mean([plot / max(plot.mean(), 1e-9) for plot in plots], axis=0)
