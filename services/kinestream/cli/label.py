"""`label`: prints the labels that the labeler would give to each step of a file's trajectories."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from kinestream.cli.file_flags import FileFlags, StreamId
from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import read_library
from kinestream.cli.terminal import print_status
from kinestream.engine import Engine
from kinestream.errors import error_context
from kinestream.files.movements import read_movement_table, table_lines
from kinestream.files.spool import SpooledTrajectory
from kinestream.paths.examples import apply_settings
from kinestream.stages.labeler.steps import StepNetwork


def label(
    file: Path,
    reading: FileFlags,
    connection: TargetFlags,
    stream: StreamId = None,
    table: Annotated[bool, flag("--table", "Print rows of X Y U L R D N.")] = False,
    plot: Annotated[Path | None, flag("--plot", "Draw the path with its labels.", metavar="[OUT.png]")] = None,
    train: Annotated[
        Path | None, flag("--train", "Learn from this table of X, Y and one-hot labels.", metavar="FILE")
    ] = None,
) -> None:
    with reading.reader().open_streams(file, stream) as paths:
        engine = Engine(read_library(connection).with_overrides(reading.settings()))
        if train:
            engine.teach_movements(read_movement_table(train))
        with error_context(str(file)):
            for path in paths:
                path.check_times(engine.library.settings_for(path.stream_id).time_unit)
        sys.stdout.writelines(_as_table(engine, paths) if table else _as_lines(engine, paths))
        if plot:
            _draw(engine, paths, file, plot)


def _as_table(engine: Engine, paths: list[SpooledTrajectory]) -> Iterator[str]:
    network = StepNetwork(engine.library.movement_table)
    pieces = (
        pair for p in paths for pair in zip(p.pieces(), engine.labels_along(p.stream_id, p.messages()), strict=True)
    )
    return (f"{line}\n" for line in table_lines(pieces, network.labels, network.no_move))


def _as_lines(engine: Engine, paths: list[SpooledTrajectory]) -> Iterator[str]:
    """One line for each trajectory. A line is yielded in pieces, since it may not fit in memory."""
    for path in paths:
        labels = engine.labels_along(path.stream_id, path.messages())
        if sys.stdout.isatty():
            yield f"{path.stream} "
            yield from (" " + " ".join(some) for some in labels)
        else:
            yield f'{{"stream": {json.dumps(path.stream)}, '
            if path.has_times:
                yield from _json_array(
                    '"t"', (piece.t.tolist() for piece in path.pieces() if piece.t is not None), ", "
                )
            yield from _json_array('"labels"', labels, "}")
        yield "\n"


def _json_array(name: str, pieces: Iterable[Sequence[object]], after: str) -> Iterator[str]:
    yield f"{name}: ["
    for number, piece in enumerate(pieces):
        yield (", " if number else "") + json.dumps(piece)[1:-1]
    yield "]" + after


def _draw(engine: Engine, paths: list[SpooledTrajectory], file: Path, plot: Path) -> None:
    from kinestream.cli.plots import picture_file, plot_labels  # Matplotlib is slow to import.

    in_memory = (path.whole() for path in paths)
    drawn = [
        (apply_settings(p, engine.library.settings_for(p.stream_id), keep_lost=True), engine.label(p))
        for p in in_memory
    ]
    with error_context(str(plot := picture_file(plot, file, "labels"))):
        plot_labels(drawn, file.name, plot)
    print_status(f"Drew {plot}")
