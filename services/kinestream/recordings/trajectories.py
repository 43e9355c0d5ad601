"""Recordings of a moving point, whose examples are gestures."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from kinestream.arrays import BoolArray
from kinestream.diagnostics import ClockCheck, clock_fault_in, diagnose_path, read_counting
from kinestream.errors import InputError
from kinestream.paths.examples import apply_settings, axes_of, make_example, moves, path_through, trace_of
from kinestream.paths.preprocess import LIFT, RESTART, PreprocessState, Samples, joined, preprocess
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings.modality import Diagnosis, Excerpt, Modality, Run, TopicAndPartition, parse_excerpts, rate_of
from kinestream.recordings.thumbnails import Picture, path_picture
from kinestream.records import ProducerRecord, Record, points_record
from kinestream_schemas.library import Example, StreamSettings
from kinestream_schemas.limits import MAX_GAP_S
from kinestream_schemas.names import BACKGROUND
from kinestream_schemas.topics import TRAJECTORIES
from kinestream_schemas.trajectories import Points, TimeUnit

if TYPE_CHECKING:
    from kinestream.library.library import Library

MIN_EXTENT = 1e-150  # The square of a distance much smaller than this is zero, so the path would have no length.
MAX_EXCERPT_BYTES = 2048  # A record up to this size is kept whole, and parsed only if someone asks about its stream.
MAYBE_LOST = re.compile(rb'null(?<!"time_unit":null)|NaN')  # Our own client sends a null unit in every record.
MOVING_WINDOW_S = 0.2  # Whether a point is moving is judged by how far it gets in this time.
MIN_SHARE_OF_FASTEST = 0.1  # That distance must be at least this share of the run's largest.
MIN_TIMES_JITTER = 4.0  # It must also be at least this many times the sensor's jitter.


class TrajectoryModality(Modality[Trajectory, Example]):
    recording_type = Trajectory
    type_name = "Trajectory"
    kind = "gesture"
    topic = TRAJECTORIES
    route = "points"
    source_kind = "path"
    classifier = "classifier"
    excerpts_needed = 12  # Enough to measure a rate, and to see a run of gaps that is followed by its `end`.

    def make_example(self, label: str, name: str | None, recording: Trajectory, settings: StreamSettings) -> Example:
        example = make_example(label, name, recording, settings)
        if fault := clock_fault_in(recording.messages(), settings):
            raise InputError(fault)
        return example

    def check_example(self, example: Example, thoroughly: bool) -> None:
        extents = (max(axis) - min(axis) for axis in (example.x, example.y, example.z) if axis)
        if example.label != BACKGROUND and all(extent < MIN_EXTENT for extent in extents):
            raise InputError("all its points are the same, so it shows no movement")

    def details(self, example: Example) -> dict[str, Any]:
        return {"dimensions": axes_of(example), "points": len(example.x)}

    def thumbnail(self, example: Example) -> Picture:
        return path_picture(trace_of(example))

    def event_kinds(self, library: "Library") -> set[str]:
        return {self.kind}

    def records(self, stream: str, recording: Trajectory, end: bool) -> Iterator[ProducerRecord]:
        """A trajectory with no times has a clock of its own, so it always ends its run."""
        for points in recording.messages(end=end or recording.t is None):
            yield points_record(stream, points.model_dump_json(exclude_unset=True).encode())

    def count_samples(self, message: Points) -> int:
        return len(message.x)

    def time_field(self, t: float) -> list[float]:
        return [t]

    def runs(
        self, topic_partition: TopicAndPartition, records: Sequence[Record], stream: str, unit: TimeUnit | None
    ) -> Iterator[Run]:
        state, settings = PreprocessState(), StreamSettings(time_unit=unit, max_gap=MAX_GAP_S)
        read: list[Samples] = []
        sources: list[Record] = []
        for record in records:
            with suppress(ValueError):
                read.append(
                    preprocess(state, TRAJECTORIES.read(record.value or b""), settings, record.timestamp / 1000)
                )
                sources += [record] * len(read[-1][0])
        times, positions, transitions = joined(read)
        for first, stop in pairwise([*np.flatnonzero(np.equal(transitions, RESTART)).tolist(), len(times)]):
            strokes = np.cumsum(np.equal(transitions[first:stop], LIFT))
            path = path_through(times[first:stop], positions[first:stop], strokes).replace(stream=stream)
            assert path.t is not None
            yield Run.of(topic_partition, path, path.t, sources[first:stop], ended=stop < len(times) or state.t is None)

    def is_moving(self, live: Trajectory) -> BoolArray:
        assert live.t is not None
        points = np.column_stack([axis for axis in (live.x, live.y, live.z) if axis is not None])
        window_ends = (live.t.searchsorted(live.t + side * MOVING_WINDOW_S / 2) for side in (-1, 1))
        before, after = (np.minimum(indices, len(live) - 1) for indices in window_ends)
        distances = np.nan_to_num(np.linalg.norm(points[after] - points[before], axis=1))
        accelerations = np.linalg.norm(np.diff(points, 2, axis=0), axis=1)
        jitter = np.median(known) if len(known := accelerations[~np.isnan(accelerations)]) else 0.0
        return np.asarray(distances > max(MIN_SHARE_OF_FASTEST * distances.max(), MIN_TIMES_JITTER * jitter))

    def preview(self, live: Trajectory, settings: StreamSettings) -> Picture:
        if not moves(trace := trace_of(apply_settings(live, settings))):
            raise InputError("it does not move")
        return path_picture(trace)

    def excerpt(self, record: Record) -> Excerpt:
        if len(value := record.value or b"") > MAX_EXCERPT_BYTES:
            points = TRAJECTORIES.read(value)
            tails = {name: column[-self.excerpts_needed :] for name, column in points if isinstance(column, list)}
            value = points.model_copy(update=tails).model_dump_json().encode()
        return Excerpt(value, (), record.timestamp / 1000)

    def diagnose(self, excerpts: list[Excerpt], settings: StreamSettings, library: "Library") -> Diagnosis:
        clock, state = ClockCheck(), PreprocessState()
        times, positions, _ = joined(
            parse_excerpts(
                excerpts, lambda e: read_counting(clock, state, TRAJECTORIES.read(e.value), settings, e.received)
            )
        )
        # These are only the last points of a run, so the faults that take a whole run to see are left to the encoder.
        fault = clock.fault(ended=False, may_be_slow=True)
        problem = diagnose_path(fault, max(map(len, positions), default=0), library.gesture_axes)
        return Diagnosis(problem, rate_of(times), clock.is_trusted or clock.short_ticks > clock.gaps + clock.slow_steps)

    def count_lost(self, record: Record) -> int:
        """Only a record that can have a lost point is parsed."""
        if MAYBE_LOST.search(value := record.value or b""):
            with suppress(ValueError):
                points = TRAJECTORIES.read(value).model_copy(update={"t": []})
                return preprocess(PreprocessState(), points, StreamSettings())[1].count(())
        return 0
