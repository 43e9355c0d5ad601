"""`publish`: a table of points, a video, a folder of images or a live camera."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinestream.cli.flags import FileFlags, StreamId, TargetFlags, flag
from kinestream.errors import ForbiddenError, error_context

if TYPE_CHECKING:
    from kinestream.files.stored import StoredPath
    from kinestream.library.library import Library
    from kinestream.transport.bus import Bus
    from kinestream.vision.video import VideoSource

Source = Annotated[
    str,
    typer.Argument(
        help="A table, a video, an image or a folder of them, webcam[:N], or a camera's rtsp:// or http:// URL.",
        envvar="KINESTREAM_SOURCE",
        show_envvar=False,
    ),
]


def publish(
    source: Source,
    reading: FileFlags,
    place: TargetFlags,
    stream: StreamId = None,
    fast: Annotated[bool, flag("--fast", "Send it all at once, not at the pace it was recorded.")] = False,
    camera_ca: Annotated[
        Path | None,
        flag("--camera-ca", "A camera's own certificate, or its authority's, to trust. As PEM.", metavar="FILE"),
    ] = None,
) -> None:
    """Send a recording to a running system, as its sensor would have; or a camera, until Ctrl-C."""
    from kinestream.cli.loop import run_async
    from kinestream.files.cameras import Camera, is_camera
    from kinestream.files.media import has_pictures

    if is_camera(source):
        camera = Camera(source, camera_ca, stream=stream or Camera(source).name)
        run_async(_send_frames(camera, camera.name, reading, place, fast=True), until_stopped=True)
    elif has_pictures(file := Path(source)):
        run_async(_send_frames(reading.open_footage(file, stream), file.name, reading, place, fast))
    else:
        with reading.open_streams(file, stream) as paths:
            run_async(_send_points(paths, file, reading, place, fast))


async def _stream_settings(bus: "Bus") -> "Library":
    """A sensor's account may have the right to write its topic and no other."""
    from kinestream.cli.terminal import print_status
    from kinestream.library.library import Library

    try:
        return await bus.library("stream")
    except ForbiddenError:
        print_status(
            "This user may not read the streams' settings. The services apply them on top of any flags given here."
        )
        return Library()


async def _send_points(
    paths: list["StoredPath"], file: Path, reading: FileFlags, place: TargetFlags, fast: bool
) -> None:
    from kinestream.cli.replay import prepare, replay
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import counted, progress, result
    from kinestream.client import Client

    points, streams = sum(map(len, paths)), list(dict.fromkeys(path.stream_id for path in paths))
    async with Target.of(place).bus(live=True) as bus:
        library = await _stream_settings(bus)
        with error_context(str(file)):
            takes = [prepare(path, reading.settings(), library.settings_for(path.stream_id)) for path in paths]
        with progress(f"Publishing {file.name}", points) as advance:
            await replay(Client(bus), takes, fast, advance)
        text = f"Published {counted(points, 'point')} of {counted(len(streams), 'stream')} to {bus.where}"
        result({"points": points, "streams": streams, "where": bus.where}, text)


async def _send_frames(footage: "VideoSource", name: str, reading: FileFlags, place: TargetFlags, fast: bool) -> None:
    from kinestream.cli.playback import Playback
    from kinestream.cli.replay import own_settings
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import counted, print_status, progress, result
    from kinestream.client import Client
    from kinestream.files.cameras import Camera

    stream = footage.stream_id
    async with Target.of(place).bus(live=True) as bus:
        with error_context(name):
            mirror = own_settings(reading.settings(), (await _stream_settings(bus)).settings_for(stream)).mirror
        print_status(f"Publishing as the stream {stream}")
        playback = Playback(footage, bool(mirror), fast)
        with progress(f"Publishing {name}"):
            await Client(bus).publish(stream, playback, end=not isinstance(footage, Camera))
        text = f"Published {counted(playback.frames, 'frame')} of {stream} to {bus.where}"
        result({"frames": playback.frames, "streams": [stream], "where": bus.where}, text)
