"""The base class of the stages that read `frames`: the detector, the tracker and the matcher.

It decodes each frame, applies the stream's settings, and divides the stream into runs. A run is a continuous
recording. It ends with a frame that is marked `end`, or when the camera's clock jumps back, and nothing is recognized
across two runs.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream.stage import Item, Output, Refusal, Stage, Written
from kinestream.times import RESTART_S, frame_time
from kinestream.vision.pictures import MAX_SIDE, ColorMode, decode_picture
from kinestream.vision.video import MAX_FRAME_GAP_S
from kinestream_schemas.frames import Frame


@dataclass(slots=True)
class CameraState:
    """These fields are in the snapshots of every camera stage, so a change to them needs a migration in each."""

    run: int = 0  # The number of the current run. It is part of each event's id.
    t: float | None = None  # The latest frame time in this run, in seconds. It is None between runs.
    received: float | None = None  # The Kafka time of the last frame. It is None offline.


State = TypeVar("State", bound=CameraState)


class CameraStage(Stage[Frame, State]):
    max_streams = 250
    mode: ClassVar[ColorMode]  # Whether frames are decoded to gray or to color.
    side: ClassVar[int] = MAX_SIDE  # Frames are shrunk to this many pixels on their longer side.

    @abstractmethod
    def read_frame(self, item: Item[Frame, State], t: float, picture: ImageArray) -> list[Output]:
        """Processes one decoded frame, whose time is `t`.

        The state's `t` does not include this frame yet. Frames can be repeated or slightly out of order, so `t` may
        be equal to it, or earlier.
        """

    @abstractmethod
    def reset_run(self, state: State) -> None:
        """Resets the stage's own fields at the end of a run. `flush` has already been called."""

    def picture(self, stream: str, frame: Frame, side: int | None = None) -> ImageArray:
        """Decodes a frame, and mirrors it if the stream's settings say so."""
        picture = decode_picture(frame.image, self.mode, side or self.side)
        return np.ascontiguousarray(picture[:, ::-1]) if self.library.settings_for(stream).mirror else picture

    def read(self, item: Item[Frame, State]) -> list[Output]:
        stream, frame, state = item.stream, item.value, item.state
        try:
            t = frame_time(frame, self.library.settings_for(stream).time_unit, item.received)
            picture = self.picture(stream, frame)
        except InputError as error:
            return [Refusal(str(error))]

        state.received = item.received
        item.span_s = t - state.t if state.t is not None and 0 < t - state.t <= MAX_FRAME_GAP_S else 0.0
        outputs: list[Output] = []
        if state.t is not None and t < state.t - RESTART_S:
            outputs += self._end_run(stream, state)
        outputs += self.read_frame(item, t, picture)
        state.t = t if state.t is None else max(t, state.t)
        if frame.end:
            outputs += self._end_run(stream, state)
        return outputs

    def _end_run(self, stream: str, state: State) -> list[Written]:
        outputs = self.flush(stream, state)
        self.reset_run(state)
        state.run, state.t = state.run + 1, None
        return outputs
