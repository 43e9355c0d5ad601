"""The recurrence plot of a whole recording, to look at."""

from collections.abc import Iterable

import numpy as np

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.stages.matcher.methods import Method
from kinestream.stages.matcher.recurrence import recurrence_matrix
from kinestream.stages.matcher.spotting import CONTEXT
from kinestream.stages.matcher.watching import Watch
from kinestream.vision.pictures import decode, encode
from kinestream.vision.video import TimedFrame

MOST_FRAMES = 1000  # a longer recording shows every second frame, or every fourth, and so on


def overview(shots: Iterable[TimedFrame], method: Method) -> tuple[Floats, Floats]:
    """Times, and the mean of the method's plots, each scaled to a mean of 1."""
    watch, kept, looked, stride = Watch(), [], 0, 1
    for t, picture in shots:
        if not watch.accepts(t):
            continue
        moment = watch.look(t, decode(encode(picture)), method)
        del watch.moments[:-CONTEXT]
        if looked % stride == 0:
            kept.append((t, moment.sight.traits))
        looked += 1
        if len(kept) > MOST_FRAMES:
            kept, stride = kept[::2], 2 * stride
    if len(kept) < 2:
        raise InputError("it has too few frames for a recurrence plot")
    times, traits = zip(*kept, strict=True)
    plots = [recurrence_matrix(trait) for trait in zip(*traits, strict=True)]
    return np.array(times), np.mean([plot / max(plot.mean(), 1e-9) for plot in plots], axis=0)
