"""`evaluate`: how well the library does on the user's own labelled recordings."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kinestream.cli.flags import FileFlags, Files, MethodFlags, TargetFlags, flag
from kinestream.cli.offline import offline_engine
from kinestream.cli.teaching import read_lessons
from kinestream.errors import CannotFireWarning, InputError, error_context

if TYPE_CHECKING:
    from kinestream.arrays import Floats
    from kinestream.engine import Engine
    from kinestream.evaluation import Confusions
    from kinestream_schemas.recognitions import Recognition


def evaluate(
    files: Files,
    reading: FileFlags,
    place: TargetFlags,
    methods: MethodFlags,
    label: Annotated[
        str | None, flag("--label", "What cut recordings show. [default: their label column; a clip's folder]")
    ] = None,
    truth: Annotated[
        Path | None, flag("--truth", "They are uncut, and this table has stream, label, start, end.", metavar="FILE")
    ] = None,
    idle: Annotated[bool, flag("--idle", "They are uncut, and nothing in them should fire.")] = False,
    plot: Annotated[Path | None, flag("--plot", "Draw the confusions.", metavar="[OUT.png]")] = None,
) -> None:
    """Score the library on labelled recordings that it was not taught."""
    from kinestream.cli.terminal import print_status

    if sum(map(bool, (label, truth, idle))) > 1:
        raise InputError("give only one of --label, --truth and --idle")
    if not (engine := offline_engine(place, reading, methods)).library.recordings:
        raise InputError("nothing has been taught; use `kinestream teach`")
    confusions = _uncut(engine, files, reading, truth) if truth or idle else _cut(engine, files, reading, label)
    if plot:
        from kinestream.cli.plots import plot_confusions

        with error_context(str(plot := plot / "confusions.png" if plot.is_dir() else plot)):
            plot_confusions(confusions.counts, plot)
        print_status(f"Drew {plot}")


def _cut(engine: "Engine", files: list[Path], reading: FileFlags, label: str | None) -> "Confusions":
    from kinestream.cli.terminal import counted, print_status, result
    from kinestream.evaluation import Confusions
    from kinestream.files.media import is_footage
    from kinestream.matches import Match
    from kinestream.vision.video import VideoSource
    from kinestream_schemas.names import BACKGROUND, as_label

    confusions, library, first, taught = Confusions(), engine.library, 0, 0
    for file in files:
        clip = is_footage(file)
        for name, path in read_lessons(file, reading, label or (file.resolve().parent.name if clip else None), clip):
            true, source = as_label(name), str(file) if clip else path.recording
            with error_context(str(file) if clip else f"{file}, {source}"):
                waved = isinstance(path, VideoSource) and _is_waved(engine, true) and engine.gesture_in(path)
                best = next(iter(engine.classify(waved or path)), Match(BACKGROUND, 0.0, False))
            confusions.counts[true, heard := best.label if best.accepted else BACKGROUND] += 1
            first += true in (best.label, heard)
            with suppress(InputError):  # what cannot be an example is none
                taught += library.make_example(true, waved or path)[0] in library.recordings
            if heard != true:
                mistake = "wrong" if best.accepted else "rejected"
                fields = {"mistake": mistake, "recording": source, "label": true}
                text = f"{source}  {true}, {mistake}: its best match is {best.label} (score {best.score:.2f})"
                result(fields | {"best": best.label, "score": best.score}, text)
    _mention_untaught(engine, {true for true, _ in confusions.counts})
    if taught:
        print_status(f"{counted(taught, 'recording')} among them had been taught, so this flatters the library")
    total, accuracy = confusions.counts.total(), confusions.accuracy
    result(
        {"recordings": total, "accuracy": round(accuracy, 4), "ranked_first": round(first / total, 4)},
        f"{accuracy:.1%} of {counted(total, 'recording')} are right; the true label ranks first in {first / total:.1%}",
    )
    return confusions


def _uncut(engine: "Engine", files: list[Path], reading: FileFlags, truth: Path | None) -> "Confusions":
    from kinestream.cli.terminal import counted, print_status, result
    from kinestream.evaluation import Spotting
    from kinestream.files.marks import read_marks

    marks, runs = read_marks(truth) if truth else [], [run for file in files for run in _runs(engine, file, reading)]
    streams = [stream for stream, _, _ in runs]
    if marks and (len(set(streams)) < len(streams) or (marks[0].stream is None and len(streams) > 1)):
        raise InputError(f"each recording needs a stream id of its own, and {truth} a stream column that names it")
    if marks and not {mark.stream for mark in marks} & {None, *streams}:
        raise InputError(f"{truth} names the stream {marks[0].stream!r}, and the recordings are {streams[0]!r} or such")
    if others := sorted(mark.stream for mark in marks if mark.stream and mark.stream not in streams):
        print_status(f"Left out {counted(len(others), 'row')} of {truth} for other streams, such as {others[0]!r}")
    spotting = Spotting()
    for stream, t, events in runs:
        spotting.add(events, [mark._replace(stream=stream) for mark in marks if mark.stream in (None, stream)], t)
    for mistake, spans in (("missed", spotting.missed), ("false", spotting.false)):
        for span in spans:
            fields = {
                "mistake": mistake,
                "stream": span.stream,
                "label": span.label,
                "start": span.start,
                "end": span.end,
            }
            result(fields, f"{span.stream}  {span.start:.2f} to {span.end:.2f} s  {mistake} {span.label}")
    _mention_untaught(engine, {mark.label for mark in marks})
    counts = {"found": len(spotting.found), "missed": len(spotting.missed), "false": len(spotting.false)}
    result(
        counts | {"false_an_hour": spotting.false_an_hour, "f1": spotting.f1, "active_s": round(spotting.active_s, 1)},
        f"Found {counts['found']:,} and missed {counts['missed']:,}; {counted(counts['false'], 'false event')} in "
        f"{spotting.active_s / 60:.1f} active minutes, or {spotting.false_an_hour or 0:.2f} an hour",
    )
    return spotting.confusions()


def _runs(engine: "Engine", file: Path, reading: FileFlags) -> Iterator[tuple[str, "Floats", list["Recognition"]]]:
    """Each recording's stream, times in seconds, and movements."""
    import numpy as np

    from kinestream.files.media import is_footage
    from kinestream.paths.examples import apply_settings
    from kinestream.paths.trajectory import nominal_times

    with error_context(str(file)), warnings.catch_warnings(action="error", category=CannotFireWarning):
        try:
            if is_footage(file):
                clip = reading.open_footage(file, None)
                events = [event for kind in engine.library.clip_kinds for event in engine.recognize(clip, kind)]
                runs = [(clip.stream_id, np.array([t for t, _ in clip.timed_frames()]), events)]
            else:
                with reading.open_streams(file, None) as stored:
                    paths, runs = [path.whole() for path in stored], []
                for path in paths:
                    t = apply_settings(path, engine.library.settings_for(path.stream_id)).t
                    runs.append((path.stream_id, nominal_times(len(path)) if t is None else t, engine.recognize(path)))
        except CannotFireWarning as warning:
            raise InputError(str(warning)) from None
    yield from runs


def _is_waved(engine: "Engine", label: str) -> bool:
    """A clip shows an action, unless its label is a gesture's alone."""
    return {example.kind for example in engine.library.recordings.values() if example.label == label} == {"gesture"}


def _mention_untaught(engine: "Engine", labels: set[str]) -> None:
    from kinestream.cli.terminal import print_status
    from kinestream_schemas.names import BACKGROUND

    if untaught := sorted(labels - {example.label for example in engine.library.recordings.values()} - {BACKGROUND}):
        print_status(f"Never taught, so never right: {', '.join(map(repr, untaught[:10]))}")
