"""Footage as `publish` sends it."""

import time
from collections.abc import Iterator

import numpy as np

from kinestream.cli.replay import LONGEST_WAIT_S
from kinestream.vision.video import TimedFrame, VideoSource


class Playback(VideoSource):
    """Reading it waits until each frame is due, unless it is `fast`. `frames` counts those read."""

    def __init__(self, source: VideoSource, mirror: bool, fast: bool) -> None:
        super().__init__(stream=source.stream)
        self._source, self._mirror, self._fast = source, mirror, fast
        self.frames = 0

    def timed_frames(self) -> Iterator[TimedFrame]:
        due, last = 0.0, None
        for t, picture in self._source.timed_frames():
            if last is None or not 0 <= t - last <= LONGEST_WAIT_S:
                due = time.monotonic()
            elif not self._fast:
                due += t - last
                time.sleep(max(due - time.monotonic(), 0))
            last, self.frames = t, self.frames + 1
            yield t, np.fliplr(picture) if self._mirror else picture
