"""`recognize` and `label`: what the services would say about a file."""

import warnings
from pathlib import Path
from typing import Annotated

from kinestream.cli.flags import FileFlags, Files, Method, PlaceFlags, StreamId, flag
from kinestream.cli.library import read_library
from kinestream.errors import CannotFireWarning, InputError, about


def recognize(
    files: Files,
    reading: FileFlags,
    place: PlaceFlags,
    stream: StreamId = None,
    method: Method = "fused",
    plot: Annotated[
        Path | None, flag("--plot", "Draw a video's recurrence plot, with its events.", metavar="[OUT.png]")
    ] = None,
) -> None:
    """Print the events in uncut recordings. A `stream` column splits a table into streams."""
    from kinestream.cli.place import Place
    from kinestream.cli.terminal import counted, progress, say, show
    from kinestream.engine import CACHE_FOLDER, Engine
    from kinestream.files.media import is_footage
    from kinestream_schemas.names import BACKGROUND

    if plot and not (all(map(is_footage, files)) and (len(files) == 1 or plot.is_dir())):
        raise InputError("--plot draws videos: one to a file, or several into a folder")
    library = read_library(place)
    if not library.gestures() and not all(map(is_footage, files)):
        raise InputError("no gesture has been taught; use `kinestream teach`")
    if any(map(is_footage, files)) and not plot and all(c.label == BACKGROUND for c in library.clips.values()):
        raise InputError("no action has been taught; use `kinestream teach` with a clip")
    engine = Engine(library.overriding(reading.settings()), method, cache=Place.of(place).data / CACHE_FOLDER)
    found = 0
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CannotFireWarning)
        for file in files:
            if is_footage(file):
                with progress(f"Watching {file.name}"):
                    events = engine.recognize(footage := reading.open_footage(file, stream))
            else:
                with progress(f"Reading {file.name}"):
                    paths = reading.read_streams(file, stream)
                with about(str(file)), progress(f"Searching {file.name}", sum(map(len, paths))) as advance:
                    events = [event for path in paths for event in engine.recognize(path, progress=advance)]
            for event in events:
                show(event)
            found += len(events)
            if plot:
                from kinestream.cli.plots import plot_recurrence

                with about(str(picture := _picture_file(plot, file, "recurrence"))), progress(f"Drawing {picture}"):
                    plot_recurrence(*engine.recurrence_plot(footage), events, file.name, picture)
                say(f"Drew {picture}")
    problems = [str(warning.message) for warning in caught if warning.category is CannotFireWarning]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more like it)" if problems[1:] else ""))
    say(counted(found, "event"))


def label(
    file: Path,
    reading: FileFlags,
    place: PlaceFlags,
    stream: StreamId = None,
    table: Annotated[bool, flag("--table", "Print rows of X Y U L R D N.")] = False,
    plot: Annotated[Path | None, flag("--plot", "Draw the path with its labels.", metavar="[OUT.png]")] = None,
    train: Annotated[
        Path | None, flag("--train", "Learn from this table of X, Y and one-hot labels.", metavar="FILE")
    ] = None,
) -> None:
    """Label each step of a path. S is a start; then U, L, R, D, or N for no move."""
    from kinestream.cli.terminal import progress, result, say
    from kinestream.engine import Engine
    from kinestream.files.movements import read_movement_table, table_lines
    from kinestream.labeler.steps import StepNetwork
    from kinestream.paths.examples import upright

    paths = reading.read_streams(file, stream)
    engine = Engine(read_library(place).overriding(reading.settings()))
    if train:
        engine.teach_movements(read_movement_table(train))
    with about(str(file)), progress(f"Labelling {file.name}"):
        labels = [engine.label(path) for path in paths]

    if table:
        network = StepNetwork(engine.library.movement_table)
        print("\n".join(table_lines(zip(paths, labels, strict=True), network.labels, network.no_move)))
    else:
        for path, named in zip(paths, labels, strict=True):
            times = {} if path.t is None else {"t": path.t.tolist()}
            result({"stream": path.stream, **times, "labels": named}, f"{path.stream}  {' '.join(named)}")
    if plot:
        from kinestream.cli.plots import plot_labels

        drawn = [upright(path, engine.library.settings_for(path.stream), keep_lost=True) for path in paths]
        with about(str(plot := _picture_file(plot, file, "labels"))):
            plot_labels(list(zip(drawn, labels, strict=True)), file.name, plot)
        say(f"Drew {plot}")


def _picture_file(plot: Path, source: Path, what: str) -> Path:
    """In a folder, it is named after its source."""
    return plot / f"{source.resolve().stem}.{what}.png" if plot.is_dir() else plot
