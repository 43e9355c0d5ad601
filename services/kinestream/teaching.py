"""The one way to teach and to change a library. `Engine`, `Client`, the gateway and the commands all use this."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, cast

from kinestream.errors import InputError, error_context
from kinestream.library.entries import make_fact
from kinestream.library.library import Change, Library
from kinestream.library.summaries import summary_of
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings import modality_of
from kinestream.recordings.modality import AnyExample, Recording
from kinestream.registry import SERVICES
from kinestream.runtime.local_pipeline import LocalPipeline
from kinestream.stage import Options
from kinestream.vision.video import VideoSource
from kinestream_schemas.gateway import Changed, Taught
from kinestream_schemas.library import Fact, LabelSettings, MovementTable, StreamSettings
from kinestream_schemas.names import OBJECT_SUFFIX
from kinestream_schemas.trajectories import Points

if TYPE_CHECKING:
    from kinestream.transport.bus import Bus

ExampleKind = Literal["gesture", "action"]
Plan = Callable[[Library], Change]  # Works out a change from the library as it is then.
Result = TypeVar("Result")  # None for `Engine`, and a coroutine for `Client`.


def example_from(
    library: Library, label: str, recording: Recording, kind: ExampleKind | None = None
) -> tuple[str, AnyExample]:
    """The id and the example that teaching a cut recording would store.

    A clip shows an action, unless `kind` says that the path of the object in it is a gesture.
    """
    if kind not in (None, modality_of(recording).kind):
        if kind != "gesture" or not isinstance(recording, VideoSource):
            raise InputError(f"a path is taught as a gesture, and a clip as an action or a gesture; not as {kind!r}")
        recording = gesture_in(library, recording)
    return library.make_example(label, recording)


def track(library: Library, clip: VideoSource) -> list[Trajectory]:
    """The path of the object in the hand, once for each time that the tracker found it."""
    from kinestream.stages.tracker.trajectories import trajectories_of

    modality_of(clip, only=VideoSource)
    pipeline = LocalPipeline([SERVICES["tracker"].stage_type(library, Options())])
    messages = (cast(Points, points) for frame in clip.messages() for points in pipeline.feed(clip.stream_id, frame))
    return trajectories_of(messages, clip.stream_id + OBJECT_SUFFIX, clip.recording)


def gesture_in(library: Library, clip: VideoSource) -> Trajectory:
    """The path of a clip in which an object is waved once."""
    from kinestream.stages.tracker.trajectories import single_gesture

    runs = track(library, clip)
    with error_context(f"cannot take a gesture from {clip.recording or 'the clip'}"):
        return single_gesture(runs)


async def apply_plan(bus: "Bus", plan: Plan) -> tuple[Changed, Library]:
    """Changes the library behind a bus. Returns what was done, and the library after it."""
    before = await bus.library()
    if change := await asyncio.to_thread(plan, before):
        await bus.apply(change)
    after = before.with_change(change)
    return Changed(added=len(change.put), removed=len(change.remove), library=after.version), after


async def teach(
    bus: "Bus", label: str, recording: Recording, kind: ExampleKind | None, relabel: bool = False
) -> Taught:
    """Stores one example. With `relabel`, it replaces any example that was taught from a recording of the same name."""
    example_id, example = await asyncio.to_thread(example_from, await bus.library(), label, recording, kind)

    def plan(library: Library) -> Change:
        others = library.recordings.items() if relabel else ()
        return library.plan([example], [f"{e.kind}/{other_id}" for other_id, e in others if e.name == example.name])

    changed, _ = await apply_plan(bus, plan)
    return Taught(**dict(changed), example=summary_of(example_id, example))


class LibraryEditor(ABC, Generic[Result]):
    """The methods that `Engine` and `Client` share. For `Client`, each returns something to await."""

    @abstractmethod
    def _change(self, plan: Plan) -> Result: ...

    def teach_movements(self, table: MovementTable) -> Result:
        """Gives the labeler a table of its own to learn from."""
        return self._change(lambda library: library.plan(add=[table]))

    def forget(self, name: str) -> Result:
        """Removes a label's examples, or the one example with this id."""
        return self._change(lambda library: library.plan_forget(name))

    def add_fact(
        self, object: str, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> Result:
        """Says what an object looks like, what is done with it, or both."""
        return self._change(lambda library: library.plan(add=[make_fact(object, color, shape, action)]))

    def add_facts(self, facts: Iterable[Fact]) -> Result:
        """Adds many facts as one change, such as those from `read_facts`."""
        return self._change(lambda library: library.plan(add=facts))

    def forget_facts(
        self, object: str, color: str | None = None, shape: str | None = None, action: str | None = None
    ) -> Result:
        """Removes an object's facts, or those of them that say what is given."""
        return self._change(lambda library: library.plan_forget_facts(object, color, shape, action))

    def set_stream(self, pattern: str, settings: StreamSettings) -> Result:
        """Sets how the streams are read whose ids match the pattern. "*" matches all."""
        return self._change(lambda library: library.plan_set_stream(pattern, settings))

    def set_label(self, label: str, settings: LabelSettings) -> Result:
        """Sets what counts as a gesture's label, and when it fires."""
        return self._change(lambda library: library.plan_set_label(label, settings))

    def unset_label(self, label: str, *names: str) -> Result:
        """Gives these settings of a label, such as "threshold", their defaults again. With no names, all of them."""
        return self._change(lambda library: library.plan_unset_label(label, names))
