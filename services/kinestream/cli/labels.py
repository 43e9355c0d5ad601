"""`label`: what the labeler would say about a file."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kinestream.cli.flags import FileFlags, StreamId, TargetFlags, flag
from kinestream.cli.library import read_library
from kinestream.errors import error_context

if TYPE_CHECKING:
    from kinestream.engine import Engine
    from kinestream.files.stored import StoredPath


def label(
    file: Path,
    reading: FileFlags,
    place: TargetFlags,
    stream: StreamId = None,
    table: Annotated[bool, flag("--table", "Print rows of X Y U L R D N.")] = False,
    plot: Annotated[Path | None, flag("--plot", "Draw the path with its labels.", metavar="[OUT.png]")] = None,
    train: Annotated[
        Path | None, flag("--train", "Learn from this table of X, Y and one-hot labels.", metavar="FILE")
    ] = None,
) -> None:
    """Label each step of a path. S is a start; then U, L, R, D, or N for no move."""
    from kinestream.engine import Engine
    from kinestream.files.movements import read_movement_table

    with reading.open_streams(file, stream) as paths:
        engine = Engine(read_library(place).with_overrides(reading.settings()))
        if train:
            engine.teach_movements(read_movement_table(train))
        with error_context(str(file)):
            for path in paths:
                path.check_times(engine.library.settings_for(path.stream_id).time_unit)
        sys.stdout.writelines(_as_table(engine, paths) if table else _as_lines(engine, paths))
        if plot:
            _draw(engine, paths, file, plot)


def _as_table(engine: "Engine", paths: list["StoredPath"]) -> Iterator[str]:
    from kinestream.files.movements import table_lines
    from kinestream.stages.labeler.steps import StepNetwork

    network = StepNetwork(engine.library.movement_table)
    pieces = (
        pair for p in paths for pair in zip(p.pieces(), engine.labels_along(p.stream_id, p.messages()), strict=True)
    )
    return (f"{line}\n" for line in table_lines(pieces, network.labels, network.no_move))


def _as_lines(engine: "Engine", paths: list["StoredPath"]) -> Iterator[str]:
    """One line for each path, in pieces, as it may be longer than memory."""
    for path in paths:
        labels = engine.labels_along(path.stream_id, path.messages())
        if sys.stdout.isatty():
            yield f"{path.stream} "
            yield from (" " + " ".join(some) for some in labels)
        else:
            yield f'{{"stream": {json.dumps(path.stream)}, '
            if path.has_times:
                yield from _array('"t"', (piece.t.tolist() for piece in path.pieces() if piece.t is not None), ", ")
            yield from _array('"labels"', labels, "}")
        yield "\n"


def _array(name: str, pieces: Iterable[Sequence[object]], after: str) -> Iterator[str]:
    yield f"{name}: ["
    for number, piece in enumerate(pieces):
        yield (", " if number else "") + json.dumps(piece)[1:-1]
    yield "]" + after


def _draw(engine: "Engine", paths: list["StoredPath"], file: Path, plot: Path) -> None:
    from kinestream.cli.plots import picture_file, plot_labels
    from kinestream.cli.terminal import print_status
    from kinestream.paths.examples import apply_settings

    wholes = (path.whole() for path in paths)
    drawn = [
        (apply_settings(p, engine.library.settings_for(p.stream_id), keep_lost=True), engine.label(p)) for p in wholes
    ]
    with error_context(str(plot := picture_file(plot, file, "labels"))):
        plot_labels(drawn, file.name, plot)
    print_status(f"Drew {plot}")
