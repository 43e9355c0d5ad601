"""`Client` is the asynchronous API of a running system: it publishes, teaches, and subscribes to events."""

import asyncio
import time
from collections.abc import AsyncGenerator, Coroutine, Mapping
from contextlib import aclosing
from typing import Any, Self, cast

from kinestream import teaching
from kinestream.arrays import ImageArray
from kinestream.errors import error_context
from kinestream.library.library import Library
from kinestream.paths.trajectory import Trajectory
from kinestream.recordings import modality_of
from kinestream.recordings.modality import Recording
from kinestream.records import ProducerRecord, frame_record, points_record
from kinestream.tasks import in_background
from kinestream.teaching import ExampleKind, LibraryEditor, Plan
from kinestream.transport.bus import Broker, Bus, Listener
from kinestream.transport.deduplication import AnyEvent, deduplicate, is_fresh
from kinestream.transport.filters import Filter
from kinestream.transport.kafka.bus import KafkaBus
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.security import Security
from kinestream.transport.recent import last_seconds
from kinestream.vision.video import VideoSource
from kinestream_schemas.associations import Association
from kinestream_schemas.frames import Frame
from kinestream_schemas.recognitions import Kind, Recognition, check_kind
from kinestream_schemas.topics import ASSOCIATIONS, DEFAULT_PREFIX, RECOGNITIONS, Topic
from kinestream_schemas.trajectories import Points


class Client(LibraryEditor[Coroutine[Any, Any, None]]):
    """Use it with `async with`, or call `close`. It connects when first used."""

    def __init__(self, broker: str | Bus, prefix: str = DEFAULT_PREFIX, security: Security | None = None) -> None:
        self._bus = (
            KafkaBus(Cluster(broker, prefix, security=security or Security())) if isinstance(broker, str) else broker
        )
        self._subscriptions: set[asyncio.Task[Listener]] = set()
        self._closings: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for subscription in list(self._subscriptions):
            await self._unsubscribe(subscription)
        if self._closings:  # A subscriber that was just cancelled may still be giving an event back to its group.
            await asyncio.wait(self._closings)
        await self._bus.aclose()

    async def publish(
        self,
        stream: str,
        path: Recording | Mapping[str, Any] | None = None,
        *,
        end: bool = False,
        **point: Any,
    ) -> None:
        """Sends a trajectory, a clip, or a message's fields, and returns once the broker has them.

        `end` says that the run is over, which decides its last event at once. A trajectory with no times
        has a clock of its own, so it always ends its run.
        """
        if path is None or isinstance(path, Mapping):
            with error_context(f"cannot publish to {stream}"):
                fields = {name: getattr(v, "tolist", lambda v=v: v)() for name, v in {**(path or {}), **point}.items()}
                message = Points.model_validate({"end": end} | fields)
            await self._send([points_record(stream, message.model_dump_json(exclude_unset=True).encode())])
            return
        modality = modality_of(path)
        records = modality.records(stream, path, end)
        if modality.topic.carries_images:  # Encoding is slow and a camera never ends, so frames go in batches.
            async with aclosing(in_background(records)) as batches:
                async for batch in batches:
                    await self._send(batch)
            return
        with error_context(f"cannot publish to {stream}"):
            whole = list(records)
        await self._send(whole)

    async def publish_frame(
        self, stream: str, image: ImageArray | bytes, t: float | None = None, *, end: bool = False
    ) -> None:
        """Sends one frame: an RGB or gray array, which is downsized, or a JPEG or PNG file's bytes as they are.

        `t` is in seconds. With none, the frame is stamped with the time now.
        """
        from kinestream.vision.pictures import encode_jpeg

        t = time.time() if t is None else t
        with error_context(f"cannot publish to {stream}"):
            data = image if isinstance(image, bytes) else await asyncio.to_thread(encode_jpeg, image)
            record = frame_record(stream, Frame(image=data, t=t, time_unit="s", end=end))
        await self._send([record])

    async def library(self) -> Library:
        return await self._bus.library()

    async def teach(self, label: str, path: Recording, kind: ExampleKind | None = None) -> str:
        """Stores a cut recording as an example, and returns its id. Services use it once they have refitted.

        A clip shows an action, unless `kind` says that the path of the object in it is a gesture.
        """
        return (await teaching.teach(self._bus, label, path, kind)).example.id

    async def recent(self, stream: str, last_s: float) -> Trajectory | VideoSource:
        """The last seconds that a live stream sent, by its own clock, ready to `teach`."""
        recording = await last_seconds(cast(Broker, self._bus), await self.library(), stream, last_s)
        return cast(Trajectory | VideoSource, recording)

    def subscribe(
        self,
        stream: str | None = None,
        kind: Kind | None = None,
        group: str | None = None,
        max_age_s: float | None = None,
        label: str | None = None,
    ) -> AsyncGenerator[Recognition, None]:
        """Events from now on, or from where the group left off, each at most once.

        `stream` is an id, or a pattern with * and ?. The members of a group that have the same `stream`, `kind` and
        `label` share the events. `max_age_s` skips those whose sensor record is older than that.
        """
        check_kind(kind)
        return self._events(RECOGNITIONS, Filter.of([stream], [kind], [label]), group, max_age_s)

    def associations(
        self,
        stream: str | None = None,
        group: str | None = None,
        max_age_s: float | None = None,
        label: str | None = None,
    ) -> AsyncGenerator[Association, None]:
        """What events recall, delivered as `subscribe` delivers them. `label` is that of the event."""
        return self._events(ASSOCIATIONS, Filter.of([stream], labels=[label]), group, max_age_s)

    async def subscribed(self) -> None:
        """Waits until every subscription has its starting point. `publish` does this by itself."""
        await asyncio.sleep(0)  # This lets a task that was just created call `subscribe`.
        if opening := [subscription for subscription in self._subscriptions if not subscription.done()]:
            await asyncio.wait(opening)

    def _events(
        self, topic: Topic[AnyEvent], wanted: Filter, group: str | None, max_age_s: float | None
    ) -> AsyncGenerator[AnyEvent, None]:
        """Starts to listen at once, so that an event between this call and the first iteration is not missed."""
        opening = asyncio.create_task(self._bus.listen(topic, group and wanted.group_id(group)))
        self._subscriptions.add(opening)

        def is_wanted(event: AnyEvent) -> bool:
            return wanted.covers_event(event) and is_fresh(event, max_age_s)

        async def events() -> AsyncGenerator[AnyEvent, None]:
            try:
                async for event in deduplicate(await opening, topic, is_wanted):
                    yield event
            finally:
                await self._unsubscribe(opening)

        return events()

    async def _send(self, records: list[ProducerRecord]) -> None:
        await self.subscribed()
        await self._bus.send(records)

    async def _change(self, plan: Plan) -> None:
        await teaching.apply_plan(self._bus, plan)

    async def _unsubscribe(self, opening: asyncio.Task[Listener]) -> None:
        if opening in self._subscriptions:
            self._subscriptions.remove(opening)
            opening.cancel()
            self._closings.add(closing := asyncio.create_task(_close_listener(opening)))
            closing.add_done_callback(self._closings.discard)
            await asyncio.shield(closing)


async def _close_listener(opening: asyncio.Task[Listener]) -> None:
    await asyncio.wait([opening])
    if not opening.cancelled() and not opening.exception():
        await opening.result().aclose()
