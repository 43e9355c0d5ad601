"""Kinestream as a plain Python object: the services' own stages, run on recordings."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from pydantic import BaseModel

from kinestream.arrays import Floats, Pixels
from kinestream.errors import InputError, LibraryError, about
from kinestream.library.contents import Change, Library, check_recording
from kinestream.library.facts import make_fact
from kinestream.library.sqlite import SqliteLibrary
from kinestream.library.whereabouts import Whereabouts
from kinestream.matcher.methods import method_named
from kinestream.matches import Match
from kinestream.paths.examples import upright_trace
from kinestream.paths.trajectory import Trajectory
from kinestream.runtime.replay import Replay
from kinestream.runtime.services import stage_type
from kinestream.stage import MODELS_FOLDER, Options, Stage
from kinestream.vision.footage import Footage
from kinestream_schemas.associations import Association, Recalled
from kinestream_schemas.library import ClipExample, Example, Fact, LabelSettings, MovementTable, StreamSettings
from kinestream_schemas.movements import Movements
from kinestream_schemas.names import OBJECT_ENDING
from kinestream_schemas.recognitions import Kind, Recognition, check_kind
from kinestream_schemas.trajectories import Points

if TYPE_CHECKING:
    from kinestream.associator.stage import Associator
    from kinestream.classifier.review import Finding
    from kinestream.classifier.stage import Classifier
    from kinestream.detector.dssd import Detection
    from kinestream.matcher.stage import Matcher

# The services that a recording passes through, for each kind of event.
PATH_CHAINS = {"gesture": ("encoder", "classifier")}
CLIP_CHAINS = {"object": ("detector",), "action": ("matcher",), "gesture": ("tracker", "encoder", "classifier")}


class Engine:
    """Learns and recognizes with no broker. The library is in memory, or in the data folder given.

    `method` is how video is matched: "fused", "recurrence" for cameras rolled to angles never taught, or "stip".
    `saliency` is how objects are found: "dinov2", "contrast" or an ONNX file, on that onnxruntime `provider`.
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
        saliency: str | PathLike[str] = Options.saliency,
        provider: str = Options.provider,
        cache: Path | None = None,
    ) -> None:
        method_named(method)
        folder = Path(library).expanduser() if isinstance(library, str | PathLike) else None
        self._store = SqliteLibrary(folder) if folder else None
        self._options = Options(method, fspath(saliency), provider, cache or (folder and folder / MODELS_FOLDER))
        self._in_memory = library if isinstance(library, Library) else Library()
        self._stages: dict[str, Stage[Any, Any]] = {}

    @property
    def library(self) -> Library:
        """What has been taught, by this engine or by anyone else who shares its folder."""
        return self._store.read() if self._store else self._in_memory

    def with_library(self, library: Library) -> "Engine":
        """An engine in memory on another library, which refits only the models that differ from this one's."""
        engine = copy(self)
        engine._store, engine._in_memory, engine._stages = None, library, dict(self._stages)
        return engine

    def teach(self, label: str, path: Trajectory | Footage, kind: Literal["gesture", "action"] | None = None) -> str:
        """Stores a cut recording as an example, and returns its id. The model is refitted when next needed.

        A clip shows an action, unless `kind` says that the path of the object in it is a gesture.
        """
        example_id, example = self.lesson(label, path, kind)
        self._apply(self.library.adding([example]))
        return example_id

    def lesson(
        self, label: str, path: Trajectory | Footage, kind: Literal["gesture", "action"] | None = None
    ) -> tuple[str, Example | ClipExample]:
        """The id and the example that `teach` would store."""
        if kind not in (None, "gesture", "action") or (kind == "action" and isinstance(path, Trajectory)):
            raise InputError(f"a path is taught as a gesture, and a clip as an action or a gesture; not as {kind!r}")
        return self.library.lesson(
            label, self.gesture_in(path) if kind == "gesture" and isinstance(path, Footage) else path
        )

    def teach_movements(self, table: MovementTable) -> None:
        """Gives `label` a table of its own to learn from."""
        self._apply(self.library.adding([table]))

    def forget(self, name: str) -> None:
        """Removes a label's examples, or the one example with this id."""
        self._apply(self.library.forgetting(name))

    def add_fact(
        self, object: str, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> None:
        """Says what an object looks like, what is done with it, or both."""
        self.add_facts([make_fact(object, color, shape, action)])

    def add_facts(self, facts: Iterable[Fact]) -> None:
        """All at once, as from `read_facts`."""
        self._apply(self.library.adding(facts))

    def forget_facts(
        self, object: str, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> None:
        """Removes an object's facts, or those of them that say what is given."""
        self._apply(self.library.forgetting_facts(object, color, shape, action))

    def set_stream(self, pattern: str, settings: StreamSettings) -> None:
        """Sets how recordings are read whose `stream` matches the pattern. "*" matches all."""
        self._apply(self.library.setting(pattern, settings))

    def set_label(self, label: str, settings: LabelSettings) -> None:
        """Sets what counts as a gesture's label, and when it fires."""
        self._apply(self.library.setting_label(label, settings))

    def review(self) -> list["Finding"]:
        """Gestures' examples that stand apart, labels that will be confused, and labels that fire on `none`."""
        from kinestream.classifier.review import fires_on_background, review
        from kinestream.paths.poses import poses_of

        library, findings = self.library, list["Finding"]()
        as_stored = Engine(Library({k: e for k, e in library.entries.items() if e.kind in ("gesture", "label")}))
        for axes, examples in library.gestures().items():
            findings += review(examples, poses_of(examples, library.label_settings), axes)
            for background in library.background(axes):
                path = Trajectory(**background.model_dump(include={"t", "x", "y", "z", "stroke"}))
                findings += fires_on_background(background, as_stored.recognize(path))
        return findings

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

        With no `kind`, a clip gives its objects, and whichever of actions and gestures have been taught, in the
        order of their ends. `progress` is called with the number of points or frames read since its last call.
        """
        check_recording(path)
        kinds = {check_kind(kind)} if kind else self._kinds_in(path)
        chains = (PATH_CHAINS if isinstance(path, Trajectory) else CLIP_CHAINS).items()
        replays = [self._replay(path.stream_id, *services) for name, services in chains if name in kinds]
        events: list[BaseModel] = []
        for message in path.messages() if replays else ():
            events += [event for replay in replays for event in replay.feed(message)]
            if progress:
                progress(len(message.x) if isinstance(message, Points) else 1)
        found = cast(list[Recognition], events)
        return sorted(found, key=lambda event: event.end) if len(replays) > 1 else found

    def gestures_along(self, stream: str, messages: Iterable[Points]) -> Iterator[Recognition]:
        """As `recognize`, for a path that is too long to hold. Its last message must `end` the run."""
        replay = self._replay(stream, *PATH_CHAINS["gesture"])
        return (cast(Recognition, event) for points in messages for event in replay.feed(points))

    def labels_along(self, stream: str, messages: Iterable[Points]) -> Iterator[list[str]]:
        """As `label`, for each message."""
        replay = self._replay(stream, "labeler")
        return (cast(Movements, record).labels for points in messages for record in replay.feed(points))

    def detect(self, image: Pixels) -> "Detection | None":
        """The salient object in an RGB or gray array, or None for an empty scene."""
        from kinestream.detector.dssd import detect
        from kinestream.detector.saliency import saliency_named
        from kinestream.vision.pictures import checked

        image = checked(image)
        colored = image if image.ndim == 3 else np.dstack([image] * 3)
        return detect(np.ascontiguousarray(colored), saliency_named(self._options.saliency, self._options.provider))

    def track(self, clip: Footage) -> list[Trajectory]:
        """The path of the object in the hand: one for each time that it was found. In heights of the frame, y up."""
        from kinestream.tracker.runs import runs_of

        check_recording(clip, Footage)
        replay = self._replay(clip.stream_id, "tracker")
        messages = (cast(Points, points) for frame in clip.messages() for points in replay.feed(frame))
        return runs_of(messages, clip.stream_id + OBJECT_ENDING, clip.recording)

    def gesture_in(self, clip: Footage) -> Trajectory:
        """The path of a clip in which an object is waved once."""
        from kinestream.tracker.runs import gesture_among

        runs = self.track(clip)
        with about(f"cannot take a gesture from {clip.recording or 'the clip'}"):
            return gesture_among(runs)

    def recall(
        self, object: str | None = None, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> list[Recalled]:
        """What goes with all the cues that are given, best first. Empty if they are unknown."""
        return list(cast("Associator", self._stage("associator")).memory.recall(object, color, shape, action))

    def associate(self, event: Recognition) -> Association | None:
        """What a live system would publish for this recognition, if anything."""
        return cast(Association | None, next(iter(self._replay(event.stream, "associator").feed(event)), None))

    def recurrence_plot(self, clip: Footage) -> tuple[Floats, Floats]:
        """Times, and the distance between the frames at every two of them, as this engine's method sees them."""
        from kinestream.matcher.overview import overview

        return overview(clip.shots(), method_named(self._options.method))

    def label(self, path: Trajectory) -> list[str]:
        """A movement label for each point: S where the path starts, then U, L, R, D or N."""
        check_recording(path, Trajectory)
        return [label for labels in self.labels_along(path.stream_id, path.messages()) for label in labels]

    def _kinds_in(self, path: Trajectory | Footage) -> set[Kind | None]:
        if isinstance(path, Trajectory):
            return {"gesture"}
        return {"object", *self.library.clip_kinds}

    def _classify_path(self, path: Trajectory) -> list[Match]:
        classifier = cast("Classifier", self._stage("classifier"))
        return classifier.classify(upright_trace(path, classifier.library.settings_for(path.stream)))

    def _classify_clip(self, clip: Footage) -> list[Match]:
        from kinestream.matcher.lessons import film_of
        from kinestream.vision.examples import thinned

        matcher = cast("Matcher", self._stage("matcher"))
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

    def _replay(self, stream: str, *services: str) -> Replay:
        return Replay(stream, [self._stage(service) for service in services])

    def _stage(self, service: str) -> Stage[Any, Any]:
        library = self.library
        if service not in self._stages:
            self._stages[service] = stage_type(service)(library, self._options)
        elif self._stages[service].library.version != library.version:
            self._stages[service] = self._stages[service].relearned(library, self._options)
        return self._stages[service]
