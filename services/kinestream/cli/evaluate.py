"""`evaluate`: how well the library does on the user's own labelled recordings."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from kinestream.cli.file_flags import FileFlags, Files
from kinestream.cli.flags import MethodFlags, TargetFlags, flag
from kinestream.cli.recognize import offline_engine
from kinestream.cli.terminal import print_status, result
from kinestream.engine import Engine
from kinestream.errors import InputError, error_context
from kinestream.evaluation import (
    Classification,
    Confusions,
    classify_file,
    recognize_file,
    score_spotting,
    untaught_labels,
)
from kinestream.files.annotations import read_annotations
from kinestream.files.reader import FileReader
from kinestream.plurals import counted

MAX_LISTED_LABELS = 10  # Of those that were never taught, to keep the note to one line.


def evaluate(
    files: Files,
    reading: FileFlags,
    connection: TargetFlags,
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
    if sum(map(bool, (label, truth, idle))) > 1:
        raise InputError("give only one of --label, --truth and --idle")
    if not (engine := offline_engine(connection, reading, methods)).library.recordings:
        raise InputError("nothing has been taught; use `kinestream teach`")
    if truth or idle:
        confusions = _report_spotting(engine, reading.reader(), files, truth)
    else:
        confusions = _report_classification(engine, reading.reader(), files, label)
    if plot:
        from kinestream.cli.plots import plot_confusions  # Matplotlib is slow to import.

        with error_context(str(plot := plot / "confusions.png" if plot.is_dir() else plot)):
            plot_confusions(confusions, plot)
        print_status(f"Drew {plot}")


def _report_classification(engine: Engine, reader: FileReader, files: list[Path], label: str | None) -> Confusions:
    score = Classification()
    for file in files:
        for prediction in classify_file(engine, reader, file, label):
            score.predictions.append(prediction)
            source, true_label, best, _ = prediction
            if prediction.label != true_label:
                mistake = "wrong" if best.accepted else "rejected"
                fields = {"mistake": mistake, "recording": source, "label": true_label}
                text = f"{source}  {true_label}, {mistake}: its best match is {best.label} (score {best.score:.2f})"
                result(fields | {"best": best.label, "score": best.score}, text)
    _mention_untaught(engine, (prediction.true_label for prediction in score.predictions))
    if taught := sum(prediction.was_taught for prediction in score.predictions):
        print_status(f"{counted(taught, 'recording')} among them had been taught, so this flatters the library")
    total, accuracy, first = len(score.predictions), score.accuracy, score.ranked_first
    result(
        {"recordings": total, "accuracy": round(accuracy, 4), "ranked_first": round(first, 4)},
        f"{accuracy:.1%} of {counted(total, 'recording')} are right; the true label ranks first in {first:.1%}",
    )
    return score.confusions()


def _report_spotting(engine: Engine, reader: FileReader, files: list[Path], truth: Path | None) -> Confusions:
    annotations = read_annotations(truth) if truth else []
    recognized = [recording for file in files for recording in recognize_file(engine, reader, file)]
    spotting, others = score_spotting(recognized, annotations, truth)
    if others:
        print_status(f"Left out {counted(len(others), 'row')} of {truth} for other streams, such as {others[0]!r}")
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
    _mention_untaught(engine, (annotation.label for annotation in annotations))
    counts = {"found": len(spotting.found), "missed": len(spotting.missed), "false": len(spotting.false)}
    result(
        counts | {"false_an_hour": spotting.false_an_hour, "f1": spotting.f1, "active_s": round(spotting.active_s, 1)},
        f"Found {counts['found']:,} and missed {counts['missed']:,}; {counted(counts['false'], 'false event')} in "
        f"{spotting.active_s / 60:.1f} active minutes, or {spotting.false_an_hour or 0:.2f} an hour",
    )
    return spotting.confusions()


def _mention_untaught(engine: Engine, labels: Iterable[str]) -> None:
    if untaught := untaught_labels(engine.library, labels):
        print_status(f"Never taught, so never right: {', '.join(map(repr, untaught[:MAX_LISTED_LABELS]))}")
