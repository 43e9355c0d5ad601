"""Kinestream as a plain Python object: the services' own stages, run on recordings."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from kinestream.arrays import Floats
from kinestream.errors import CannotFireWarning, InputError, LibraryError, about
from kinestream.labeler.stage import Labeler
from kinestream.library.contents import Change, Library, check_recording
from kinestream.library.sqlite import SqliteLibrary
from kinestream.library.whereabouts import Whereabouts
from kinestream.matcher.methods import method_named
from kinestream.matches import Match
from kinestream.paths.examples import moves, trace_of, upright
from kinestream.paths.trajectory import Trajectory, check_trajectory
from kinestream.runtime.services import stage_type
from kinestream.stage import Item, Notice, Options, Refusal, Stage
from kinestream.vision.footage import Footage
from kinestream_schemas.library import MovementTable, StreamSettings
from kinestream_schemas.movements import Movements
from kinestream_schemas.recognitions import Kind, Recognition, check_kind
from kinestream_schemas.trajectories import Points

CACHE_FOLDER = "models"

AnyStage = TypeVar("AnyStage", bound=Stage[Any, Any])


class Engine:
    """Learns and recognizes with no broker. The library is in memory, or in the data folder given.

    `method` is how video is matched: "fused", "recurrence" for cameras rolled to angles never taught, or "stip".
    The model for video is kept in the `cache` folder; by default that is in the data folder, if there is one.

    >>> engine = Engine()
    >>> _ = engine.teach("corner", Trajectory(x=[0, 0, 1], y=[1, 0, 0]))
    >>> engine.best(Trajectory(x=[20, 21, 90], y=[80, 10, 12])).label
    'corner'
    >>> engine.label(Trajectory(x=[0, 0, 1], y=[1, 0, 0]))
    ['S', 'D', 'R']
    """

    def __init__(
        self,
        library: str | PathLike[str] | Library | None = None,
        method: str = Options.method,
        *,
        cache: Path | None = None,
    ) -> None:
        method_named(method)
        folder = Path(library).expanduser() if isinstance(library, str | PathLike) else None
        self._store = SqliteLibrary(folder) if folder else None
        self._options = Options(method, cache or (folder and folder / CACHE_FOLDER))
        self._in_memory = library if isinstance(library, Library) else Library()
        self._stages: dict[type[Stage[Any, Any]], Stage[Any, Any]] = {}

    @property
    def library(self) -> Library:
        """What has been taught, by this engine or by anyone else who shares its folder."""
        return self._store.read() if self._store else self._in_memory

    def teach(self, label: str, path: Trajectory | Footage) -> str:
        """Stores a cut recording as an example, and returns its id. The model is refitted when next needed."""
        library = self.library
        example_id, example = library.lesson(label, path)
        self._apply(library.adding([example]))
        return example_id

    def teach_movements(self, table: MovementTable) -> None:
        """Gives `label` a table of its own to learn from."""
        self._apply(self.library.adding([table]))

    def forget(self, name: str) -> None:
        """Removes a label's examples, or the one example with this id."""
        self._apply(self.library.forgetting(name))

    def set_stream(self, pattern: str, settings: StreamSettings) -> None:
        """Sets how recordings are read whose `stream` matches the pattern. "*" matches all."""
        self._apply(self.library.setting(pattern, settings))

    def classify(self, path: Trajectory | Footage) -> list[Match]:
        """Every label's match to one cut recording, best first. Empty if the recording does not move."""
        check_recording(path)
        return self._classify_path(path) if isinstance(path, Trajectory) else self._classify_clip(path)

    def best(self, path: Trajectory | Footage) -> Match | None:
        """The label that a cut recording is accepted as, if any."""
        return next((match for match in self.classify(path) if match.accepted), None)

    def recognize(
        self, path: Trajectory | Footage, kind: Kind | None = None, progress: Callable[[int], object] | None = None
    ) -> list[Recognition]:
        """The events that an uncut recording would give as a live stream.

        `progress` is called with the number of points or frames read since its last call.
        """
        check_recording(path)
        if check_kind(kind) not in (None, "gesture" if isinstance(path, Trajectory) else "action"):
            return []

        def messages() -> Iterator[BaseModel]:
            for message in path.messages():
                yield message
                if progress:
                    progress(len(message.x) if isinstance(message, Points) else 1)

        values = messages()
        for service in ("encoder", "classifier") if isinstance(path, Trajectory) else ("matcher",):
            values = _replay(self._stage(stage_type(service)), path.stream_id, values)
        return cast(list[Recognition], list(values))

    def recurrence_plot(self, clip: Footage) -> tuple[Floats, Floats]:
        """Times, and the distance between the frames at every two of them, as this engine's method sees them."""
        from kinestream.matcher.overview import overview

        return overview(clip.shots(), method_named(self._options.method))

    def label(self, path: Trajectory) -> list[str]:
        """A movement label for each point: S where the path starts, then U, L, R, D or N."""
        check_trajectory(path)
        records = _replay(self._stage(Labeler), path.stream_id, path.messages())
        return [label for record in records for label in cast(Movements, record).labels]

    def _classify_path(self, path: Trajectory) -> list[Match]:
        from kinestream.classifier.stage import Classifier
        from kinestream.paths.features import encode

        classifier = self._stage(Classifier)
        trace = trace_of(upright(path, classifier.library.settings_for(path.stream)))
        axes = trace.shape[1] - 1
        if not moves(trace) or not classifier.networks:
            return []
        if axes not in classifier.networks:
            raise InputError(f"the recording is {axes}-D and every example is {5 - axes}-D")
        potentials, delays, _ = classifier.networks[axes].respond(encode([trace], axes))
        return classifier.networks[axes].matches(potentials[0], delays[0])

    def _classify_clip(self, clip: Footage) -> list[Match]:
        from kinestream.matcher.lessons import film_of
        from kinestream.matcher.stage import Matcher
        from kinestream.vision.examples import thinned

        matcher = self._stage(Matcher)
        with about(f"cannot classify {clip.recording or 'the clip'}"):
            times, images = thinned(clip, matcher.library.settings_for(clip.stream))
        return matcher.model.classify(film_of(times, images, matcher.method)) if matcher.model else []

    def _apply(self, change: Change) -> None:
        if change and self._store:
            folder = self._store.path.parent
            if broker := Whereabouts.read(folder).broker:
                raise LibraryError(
                    f"the services of {folder} read their library from Kafka ({broker}), and would not see this; "
                    "use Client or `kinestream teach`, or another folder"
                )
            self._store.apply(change)
        elif change:
            self._in_memory = self._in_memory.after(change)

    def _stage(self, kind: type[AnyStage]) -> AnyStage:
        library = self.library
        if kind not in self._stages or self._stages[kind].library.version != library.version:
            self._stages[kind] = kind(library, self._options)
        return cast(AnyStage, self._stages[kind])


def _replay(stage: Stage[Any, Any], stream: str, values: Iterable[BaseModel]) -> Iterator[BaseModel]:
    """Runs one stream through a stage. What a service would send as a dead letter is raised or warned."""
    state = stage.state_type()
    for value in values:
        for output in stage.process([Item(stream, value, state)])[0]:
            if isinstance(output, Refusal):
                raise InputError(output.reason)
            if isinstance(output, Notice):
                warnings.warn(f"{stream}: {output.reason}", CannotFireWarning, stacklevel=2)
            else:
                yield output
