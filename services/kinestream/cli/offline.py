"""`recognize` and `label`: what the services would say about a file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from kinestream.cli.flags import FileFlags, Files, MethodFlags, PlaceFlags, StreamId, flag
from kinestream.cli.library import read_library
from kinestream.errors import CannotFireWarning, InputError, about

if TYPE_CHECKING:
    from kinestream.engine import Engine


def offline_engine(place: PlaceFlags, reading: FileFlags, methods: MethodFlags) -> "Engine":
    """On a copy of the library, wherever that is, with the flags on top of its settings."""
    from kinestream.cli.place import Place
    from kinestream.engine import Engine

    library, cache = read_library(place).overriding(reading.settings()), methods.options(Place.of(place).data).models
    return Engine(library, methods.method, saliency=methods.saliency, provider=methods.provider, cache=cache)


def recognize(
    files: Files,
    reading: FileFlags,
    place: PlaceFlags,
    methods: MethodFlags,
    stream: StreamId = None,
    kind: Annotated[Literal["gesture", "action", "object"] | None, flag("--kind", "Only these events.")] = None,
    plot: Annotated[
        Path | None, flag("--plot", "Draw a video's recurrence plot, with its events.", metavar="[OUT.png]")
    ] = None,
) -> None:
    """Print the events in uncut recordings or a photograph. A `stream` column splits a table into streams."""
    from kinestream.cli.terminal import counted, progress, say, show
    from kinestream.files.media import has_pictures, is_footage

    if plot and not (all(map(is_footage, files)) and (len(files) == 1 or plot.is_dir())):
        raise InputError("--plot draws videos: one to a file, or several into a folder")
    library = (engine := offline_engine(place, reading, methods)).library
    if not library.gestures() and (kind == "gesture" or not all(map(has_pictures, files))):
        raise InputError("no gesture has been taught; use `kinestream teach`")
    if kind == "action" and kind not in library.clip_kinds:
        raise InputError("no action has been taught; use `kinestream teach` with a clip")
    found = 0
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CannotFireWarning)
        for file in files:
            if has_pictures(file):
                with progress(f"Watching {file.name}"):
                    events = engine.recognize(footage := reading.open_footage(file, stream), kind)
            else:
                with progress(f"Reading {file.name}"):
                    paths = reading.read_streams(file, stream)
                with about(str(file)), progress(f"Searching {file.name}", sum(map(len, paths))) as advance:
                    events = [event for path in paths for event in engine.recognize(path, kind, advance)]
            for event in events:
                show(event)
            found += len(events)
            if plot:
                from kinestream.cli.plots import plot_recurrence

                with about(str(picture := _picture_file(plot, file, "recurrence"))), progress(f"Drawing {picture}"):
                    actions = [event for event in events if event.kind == "action"]
                    plot_recurrence(*engine.recurrence_plot(footage), actions, file.name, picture)
                say(f"Drew {picture}")
    problems = [str(warning.message) for warning in caught if warning.category is CannotFireWarning]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more like it)" if problems[1:] else ""))
    if not (kind or library.clips or library.gestures()):
        say("No action or gesture has been taught, so only objects were looked for; use `kinestream teach`")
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
