"""Scores a library on labelled recordings, as `evaluate` does.

There are two tasks. In classification each recording is cut to one movement, and gets one label. In spotting the
recordings are uncut, and their events are matched to annotations that say what truly happened and when.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinestream.arrays import Floats
from kinestream.decision.detection import Match
from kinestream.engine import Engine
from kinestream.errors import CannotFireWarning, InputError, error_context
from kinestream.files.annotations import Annotation
from kinestream.files.media import is_video
from kinestream.files.reader import FileReader
from kinestream.library.library import Library
from kinestream.paths.examples import apply_settings
from kinestream.paths.trajectory import nominal_times
from kinestream.vision.video import VideoSource
from kinestream_schemas.names import BACKGROUND, as_label
from kinestream_schemas.recognitions import Recognition

MAX_ACTIVE_GAP_S = 2.0  # No false event can fire in a longer gap between samples, so it does not count as active time.
# An event matches an annotation only if it is not so long that it would overlap by chance. It may be this many times
# as long as the annotation, plus the slack.
MAX_LENGTH_RATIO = 4
LENGTH_SLACK_S = 1.0

Confusions = Counter[tuple[str, str]]  # A confusion matrix, by true label and predicted label. A rejection is `none`.


class Prediction(NamedTuple):
    """How one cut recording was classified."""

    source: str | None  # The clip's file, or the recording's name in its table.
    true_label: str
    best: Match
    was_taught: bool  # Whether this very recording is in the library, which would flatter the score.

    @property
    def label(self) -> str:
        return self.best.label if self.best.accepted else BACKGROUND


@dataclass
class Classification:
    """The score on cut recordings."""

    predictions: list[Prediction] = field(default_factory=list)

    @property
    def accuracy(self) -> float:
        return sum(p.label == p.true_label for p in self.predictions) / len(self.predictions)

    @property
    def ranked_first(self) -> float:
        """As `accuracy`, but a best match with the true label counts as right even if it was rejected."""
        return sum(p.true_label in (p.label, p.best.label) for p in self.predictions) / len(self.predictions)

    def confusions(self) -> Confusions:
        return Counter((p.true_label, p.label) for p in self.predictions)


def classify_file(engine: Engine, reader: FileReader, file: Path, label: str | None) -> Iterator[Prediction]:
    """With no `label`, the true labels are a table's label column, or the name of a clip's folder."""
    library, is_clip = engine.library, is_video(file)
    for name, recording in reader.read_labelled(
        file, label or (file.resolve().parent.name if is_clip else None), is_clip
    ):
        true_label, source = as_label(name), str(file) if is_clip else recording.recording
        with error_context(str(file) if is_clip else f"{file}, {source}"):
            if isinstance(recording, VideoSource) and _is_only_a_gesture(library, true_label):
                recording = engine.gesture_in(recording)
            best = next(iter(engine.classify(recording)), Match(BACKGROUND, 0.0, False))
        was_taught = False
        with suppress(InputError):  # A recording that cannot be an example cannot have been taught.
            was_taught = library.make_example(true_label, recording)[0] in library.recordings
        yield Prediction(source, true_label, best, was_taught)


def _is_only_a_gesture(library: Library, label: str) -> bool:
    """A clip with such a label shows a waved object. Any other clip shows an action."""
    return {example.kind for example in library.recordings.values() if example.label == label} == {"gesture"}


def untaught_labels(library: Library, labels: Iterable[str]) -> list[str]:
    return sorted(set(labels) - {example.label for example in library.recordings.values()} - {BACKGROUND})


@dataclass
class Spotting:
    """The score on uncut recordings: true positives are `found`, and false positives are `false`."""

    found: list[tuple[Annotation, Recognition]] = field(default_factory=list)
    missed: list[Annotation] = field(default_factory=list)
    false: list[Recognition] = field(default_factory=list)
    active_s: float = 0.0

    def add(
        self,
        events: Iterable[Recognition],
        annotations: list[Annotation],
        t: Floats,
        ignored: Iterable[Annotation] = (),
    ) -> None:
        """Scores one recording, whose times `t` are in seconds. An event in an `ignored` span counts neither way."""
        unmatched, ignored, steps = list(annotations), list(ignored), np.diff(t)
        for event in events:
            if annotation := next((candidate for candidate in unmatched if _matches(event, candidate)), None):
                unmatched.remove(annotation)
                self.found.append((annotation, event))
            elif not any(_matches(event, span) for span in ignored):
                self.false.append(event)
        self.missed += unmatched
        self.active_s += float(steps[(steps > 0) & (steps < MAX_ACTIVE_GAP_S)].sum())

    @property
    def f1(self) -> float | None:
        right = 2 * len(self.found)
        return right / (right + len(self.missed) + len(self.false)) if self.found or self.missed else None

    @property
    def false_an_hour(self) -> float | None:
        return 3600 * len(self.false) / self.active_s if self.active_s else None

    def confusions(self) -> Confusions:
        found = [(annotation.label, annotation.label) for annotation, _ in self.found]
        missed = [(annotation.label, BACKGROUND) for annotation in self.missed]
        return Counter(found + missed + [(BACKGROUND, event.label) for event in self.false])


def _matches(event: Recognition, annotation: Annotation) -> bool:
    is_short_enough = event.end - event.start <= LENGTH_SLACK_S + MAX_LENGTH_RATIO * (annotation.end - annotation.start)
    overlaps = max(event.start, annotation.start) <= min(event.end, annotation.end)
    return event.label == annotation.label and is_short_enough and overlaps


class RecognizedStream(NamedTuple):
    stream: str
    t: Floats  # The times of its points or frames, in seconds.
    events: list[Recognition]


def recognize_file(engine: Engine, reader: FileReader, file: Path) -> list[RecognizedStream]:
    """The gestures and actions in each of a file's uncut recordings. One that could never fire is an error."""
    library = engine.library
    with error_context(str(file)), warnings.catch_warnings(action="error", category=CannotFireWarning):
        try:
            if is_video(file):
                clip = reader.open_video_stream(file)
                events = [event for kind in library.clip_kinds for event in engine.recognize(clip, kind)]
                return [RecognizedStream(clip.stream_id, np.array([t for t, _ in clip.timed_frames()]), events)]
            with reader.open_streams(file) as spooled:
                paths = [path.whole() for path in spooled]
            recognized = []
            for path in paths:
                t = apply_settings(path, library.settings_for(path.stream_id)).t
                t = nominal_times(len(path)) if t is None else t
                recognized.append(RecognizedStream(path.stream_id, t, engine.recognize(path)))
            return recognized
        except CannotFireWarning as warning:
            raise InputError(str(warning)) from None


def score_spotting(
    recognized: Sequence[RecognizedStream], annotations: Sequence[Annotation], source: Path | None
) -> tuple[Spotting, list[str]]:
    """The score, and the stream of each annotation that was left out because it is about none of the recordings.

    `source` is the annotations' file, which the errors name.
    """
    streams = [recording.stream for recording in recognized]
    if annotations:
        first = annotations[0].stream
        if len(set(streams)) < len(streams) or (first is None and len(streams) > 1):
            raise InputError(f"each recording needs a stream id of its own, and {source} a stream column that names it")
        if not {annotation.stream for annotation in annotations} & {None, *streams}:
            raise InputError(f"{source} names the stream {first!r}, and the recordings are {streams[0]!r} or such")
    spotting = Spotting()
    for stream, t, events in recognized:
        spotting.add(events, [a._replace(stream=stream) for a in annotations if a.stream in (None, stream)], t)
    return spotting, sorted(a.stream for a in annotations if a.stream and a.stream not in streams)
