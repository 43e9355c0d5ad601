"""Summarizes how a file was read, in constant memory, so that a user can see whether it was read as they meant."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kinestream.diagnostics import clock_fault_in
from kinestream.files.spool import SpooledTrajectory
from kinestream.paths.preprocess import RESTART, PreprocessState, preprocess
from kinestream.plurals import counted
from kinestream.vision.video import VideoSource
from kinestream_schemas.library import StreamSettings


@dataclass(frozen=True)
class Summary:
    """One recording of a file, with its stream's settings applied."""

    kind: Literal["path", "video"]
    stream: str
    samples: int  # Its points or frames.
    duration_s: float
    rate_hz: float | None  # The mean. It is None if no time passes.
    lost_points: int | None = None
    dimensions: int | None = None
    recording: str | None = None
    label: str | None = None
    size: tuple[int, int] | None = None  # The width and height at which frames are used.
    columns: Mapping[str, str] = field(default_factory=dict)  # The column that was taken for each role.
    notes: tuple[str, ...] = ()
    problem: str | None = None  # What is wrong with its clock.

    def lines(self) -> Iterator[str]:
        names = {"stream": self.stream, "recording": self.recording, "label": self.label}
        title = ", ".join(f"{role} {name}" for role, name in names.items() if name)
        count = counted(self.samples, "point" if self.kind == "path" else "frame")
        rate = f", {self.rate_hz:g} a second" if self.rate_hz else ""
        shape = f"{self.size[0]} x {self.size[1]} pixels" if self.size else f"{self.dimensions}-D"
        lost = "" if self.lost_points is None else f", {self.lost_points:,} lost"
        yield f"{title}: {count} in {self.duration_s:g} s{rate}, {shape}{lost}"
        if self.columns:
            yield "  Columns: " + ", ".join(f"{role} from {name!r}" for role, name in self.columns.items())
        if self.problem:
            yield f"  Problem: {self.problem}"


def summarize_path(path: SpooledTrajectory, settings: StreamSettings) -> Summary:
    """The duration is the sum of its runs', since a clock may restart."""
    state, duration_s, steps, lost, axes = PreprocessState(), 0.0, 0, 0, 2
    for points in path.messages():
        last_t = state.t or 0.0
        times, positions, transitions = preprocess(state, points, settings)
        steps_s = np.diff(times, prepend=last_t)[np.not_equal(transitions, RESTART)]
        duration_s, steps = duration_s + float(steps_s.sum()), steps + len(steps_s)
        lost, axes = lost + positions.count(()), max([axes, *map(len, positions)])
    return Summary(
        "path",
        path.stream_id,
        len(path),
        round(duration_s, 3),
        _rate_hz(steps, duration_s),
        lost_points=lost,
        dimensions=axes,
        recording=path.recording,
        label=path.label,
        columns=dict(path.source_columns),
        notes=path.notes,
        problem=clock_fault_in(path.messages(), settings) or None,
    )


def summarize_video(video: VideoSource) -> Summary:
    frames, first_t, last_t, size = 0, 0.0, 0.0, None
    for last_t, picture in video.timed_frames():
        if not frames:
            first_t, size = last_t, (picture.shape[1], picture.shape[0])
        frames += 1
    duration_s = last_t - first_t
    return Summary("video", video.stream_id, frames, round(duration_s, 3), _rate_hz(frames - 1, duration_s), size=size)


def _rate_hz(steps: int, duration_s: float) -> float | None:
    return float(f"{steps / duration_s:.4g}") if duration_s > 0 else None
