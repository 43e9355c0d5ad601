"""`Engine` is Kinestream as a plain Python object. It runs the services' own stages on recordings, with no broker."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from pydantic import BaseModel

from kinestream import teaching
from kinestream.arrays import Floats, ImageArray
from kinestream.decision.detection import Match, TemporalDetection
from kinestream.errors import LibraryError
from kinestream.library.data_folder import DataFolder
from kinestream.library.folder_library import FolderLibrary
from kinestream.library.library import Library
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings import modality_of
from kinestream.recordings.modality import Recording
from kinestream.registry import SERVICES, services_recognizing
from kinestream.runtime.local_pipeline import LocalPipeline
from kinestream.stage import Options, Stage
from kinestream.stages.matcher.methods import method_named
from kinestream.teaching import ExampleKind, LibraryEditor, Plan
from kinestream.vision.video import VideoSource
from kinestream_schemas.associations import Association, Recalled
from kinestream_schemas.movements import Movements
from kinestream_schemas.recognitions import Kind, Recognition, check_kind
from kinestream_schemas.spikes import Spikes
from kinestream_schemas.trajectories import Points

if TYPE_CHECKING:
    from kinestream.stages.associator.stage import Associator
    from kinestream.stages.classifier.review import Finding
    from kinestream.stages.classifier.stage import Classifier
    from kinestream.stages.detector.dssd import Detection


class Engine(LibraryEditor[None]):
    """Learns and recognizes with no broker. The library is in memory, or in the data folder given.

    `method` is how video is matched: "fused", "recurrence" for cameras rolled to angles never taught, or "stip".
    `saliency` is how objects are found: "dinov2", "contrast" or an ONNX file, on that onnxruntime `provider`.
    The model for video is kept in the `cache` folder; by default that is in the data folder, if there is one.
    A folder has a library for each `prefix`. By default the engine uses the one that `up` last used.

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
        prefix: str | None = None,
    ) -> None:
        method_named(method)
        folder = DataFolder(Path(library).expanduser()) if isinstance(library, str | PathLike) else None
        folder = folder and DataFolder(folder.path, prefix or folder.saved_connection().prefix)
        self._store = folder and FolderLibrary(folder)
        self._options = Options(method, fspath(saliency), provider, cache or (folder.models if folder else None))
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

    def teach(self, label: str, path: Recording, kind: ExampleKind | None = None) -> str:
        """Stores a cut recording as an example, and returns its id. The model is refitted when next needed.

        A clip shows an action, unless `kind` says that the path of the object in it is a gesture.
        """
        example_id, example = teaching.example_from(self.library, label, path, kind)
        self._change(lambda library: library.plan(add=[example]))
        return example_id

    def review(self) -> list["Finding"]:
        """Gestures' examples that stand apart, labels that will be confused, and labels that fire on `none`."""
        from kinestream.stages.classifier.review import review_library

        library = self.library
        as_stored = Engine(Library({k: e for k, e in library.entries.items() if e.kind in ("gesture", "label")}))
        return list(review_library(library, as_stored.recognize))

    def classify(self, path: Recording) -> list[Match]:
        """Every label's match to one cut recording, best first. Empty if the recording does not move."""
        stage: Any = self._stage(modality_of(path).classifier)
        return list(stage.classify(path))

    def best(self, path: Recording) -> Match | None:
        """The label that a cut recording is accepted as, if any."""
        return next((match for match in self.classify(path) if match.accepted), None)

    def recognize(
        self, path: Recording, kind: Kind | None = None, progress: Callable[[int], object] | None = None
    ) -> list[Recognition]:
        """The events that an uncut recording would give as a live stream.

        With no `kind`, a clip gives its objects, and whichever of actions and gestures have been taught, in the
        order of their ends. `progress` is called with the number of points or frames read since its last call.
        """
        modality = modality_of(path)
        kinds = {str(check_kind(kind))} if kind else modality.event_kinds(self.library)
        services = services_recognizing(modality.topic.name, kinds)
        pipeline, events = self._pipeline(*(service.name for service in services)), list[BaseModel]()
        for message in path.messages() if services else ():
            events += pipeline.feed(path.stream_id, message)
            if progress:
                progress(modality.count_samples(message))
        found = cast(list[Recognition], events)
        return sorted(found, key=lambda event: event.end) if len(kinds) > 1 else found

    def gestures_along(self, stream: str, messages: Iterable[Points]) -> Iterator[Recognition]:
        """Like `recognize`, for a path that is too long to hold in memory. Its last message must `end` the run."""
        pipeline = self._pipeline("encoder", "classifier")
        return (cast(Recognition, event) for points in messages for event in pipeline.feed(stream, points))

    def nearest_miss(self, stream: str, messages: Iterable[Points]) -> TemporalDetection | None:
        """The stretch of a path that is most like a taught gesture, whether or not it fires, if any is like one."""
        encoder, classifier = self._pipeline("encoder"), cast("Classifier", self._stage("classifier"))
        records = (cast(Spikes, spikes) for points in messages for spikes in encoder.feed(stream, points))
        return max(filter(None, map(classifier.best_candidate, records)), key=lambda best: best.score, default=None)

    def labels_along(self, stream: str, messages: Iterable[Points]) -> Iterator[list[str]]:
        """Like `label`, but it yields the labels of one message at a time."""
        pipeline = self._pipeline("labeler")
        return (cast(Movements, record).labels for points in messages for record in pipeline.feed(stream, points))

    def detect(self, image: ImageArray) -> "Detection | None":
        """The salient object in an RGB or gray array, or None for an empty scene."""
        from kinestream.stages.detector.dssd import detect
        from kinestream.stages.detector.saliency import saliency_named
        from kinestream.vision.pictures import check_picture

        image = check_picture(image)
        colored = image if image.ndim == 3 else np.dstack([image] * 3)
        return detect(np.ascontiguousarray(colored), saliency_named(self._options.saliency, self._options.provider))

    def track(self, clip: VideoSource) -> list[Trajectory]:
        """The path of the object in the hand, once for each time that it was found. Units are frame heights, y up."""
        return teaching.track(self.library, clip)

    def gesture_in(self, clip: VideoSource) -> Trajectory:
        """The path of a clip in which an object is waved once."""
        return teaching.gesture_in(self.library, clip)

    def recall(
        self, object: str | None = None, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> list[Recalled]:
        """What goes with all the cues that are given, best first. Empty if they are unknown."""
        return list(cast("Associator", self._stage("associator")).memory.recall(object, color, shape, action))

    def associate(self, event: Recognition) -> Association | None:
        """What a live system would publish for this recognition, if anything."""
        return cast(Association | None, next(iter(self._pipeline("associator").feed(event.stream, event)), None))

    def recurrence_plot(self, clip: VideoSource) -> tuple[Floats, Floats]:
        """Times, and the distance between the frames at every two of them, as this engine's method sees them."""
        from kinestream.stages.matcher.recording_plot import mean_recurrence_plot

        return mean_recurrence_plot(clip.timed_frames(), method_named(self._options.method))

    def label(self, path: Trajectory) -> list[str]:
        """A movement label for each point: S where the path starts, then U, L, R, D or N."""
        modality_of(path, only=Trajectory)
        return [label for labels in self.labels_along(path.stream_id, path.messages()) for label in labels]

    def _change(self, plan: Plan) -> None:
        change = plan(self.library)
        if change and self._store:
            folder = self._store.folder
            if (last := folder.saved_connection()).is_remote and last.prefix == folder.prefix:
                raise LibraryError(
                    f"the services of {folder.path} read their library from Kafka ({last.broker}), and would not "
                    "see this; use Client or `kinestream teach`, or another folder"
                )
            self._store.apply(change)
        elif change:
            self._in_memory = self._in_memory.with_change(change)

    def _pipeline(self, *services: str) -> LocalPipeline:
        return LocalPipeline([self._stage(service) for service in services])

    def _stage(self, service: str) -> Stage[Any, Any]:
        """The service's stage for the current library. It is built, or refitted, only when it is asked for."""
        library = self.library
        if service not in self._stages:
            self._stages[service] = SERVICES[service].stage_type(library, self._options)
        elif not self._stages[service].library.is_same_as(library):
            self._stages[service] = self._stages[service].with_library(library, self._options)
        return self._stages[service]
