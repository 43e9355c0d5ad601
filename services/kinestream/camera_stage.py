"""What the stages that read `frames` share: a camera's clock, its runs and its settings."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream.stage import Item, Output, Refusal, Stage, Written
from kinestream.times import RESTART_S, frame_time
from kinestream.vision.pictures import SIDE, Mode, decode
from kinestream.vision.video import LONGEST_STEP_S
from kinestream_schemas.frames import Frame


@dataclass(slots=True)
class CameraState:
    run: int = 0
    t: float | None = None  # of its latest frame; None between runs
    received: float | None = None


State = TypeVar("State", bound=CameraState)


class CameraStage(Stage[Frame, State]):
    max_streams = 250
    mode: ClassVar[Mode]  # how it wants its pictures,
    side: ClassVar[int] = SIDE  # and how large at most

    @abstractmethod
    def see(self, item: Item[Frame, State], t: float, picture: ImageArray) -> list[Output]:
        """The state's `t` is still that of the frames before, and this one's may be no later."""

    @abstractmethod
    def clear(self, state: State) -> None:
        """Forgets a run that has been settled."""

    def picture(self, stream: str, frame: Frame, side: int | None = None) -> ImageArray:
        picture = decode(frame.image, self.mode, side or self.side)
        return np.ascontiguousarray(picture[:, ::-1]) if self.library.settings_for(stream).mirror else picture

    def read(self, item: Item[Frame, State]) -> list[Output]:
        stream, frame, state = item.stream, item.value, item.state
        try:
            t = frame_time(frame, self.library.settings_for(stream).time_unit, item.received)
            picture = self.picture(stream, frame)
        except InputError as error:
            return [Refusal(str(error))]

        state.received = item.received
        item.span_s = t - state.t if state.t is not None and 0 < t - state.t <= LONGEST_STEP_S else 0.0
        outputs: list[Output] = []
        if state.t is not None and t < state.t - RESTART_S:
            outputs += self._end_run(stream, state)
        outputs += self.see(item, t, picture)
        state.t = t if state.t is None else max(t, state.t)
        if frame.end:
            outputs += self._end_run(stream, state)
        return outputs

    def _end_run(self, stream: str, state: State) -> list[Written]:
        outputs = self.flush(stream, state)
        self.clear(state)
        state.run, state.t = state.run + 1, None
        return outputs
