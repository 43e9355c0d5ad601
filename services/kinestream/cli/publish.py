"""`publish`: sends a table of points, a video, a folder of images or a live camera to a running system."""

from pathlib import Path
from typing import Annotated

import typer

from kinestream.cli.file_flags import FileFlags, StreamId
from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import print_status, progress, result
from kinestream.client import Client
from kinestream.errors import ForbiddenError, error_context
from kinestream.files.cameras import Camera, is_camera
from kinestream.files.media import has_pictures
from kinestream.files.spool import SpooledTrajectory
from kinestream.library.library import Library
from kinestream.playback import Playback, ReplayJob, replay, sender_settings
from kinestream.plurals import counted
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
    connection: TargetFlags,
    stream: StreamId = None,
    fast: Annotated[bool, flag("--fast", "Send it all at once, not at the pace it was recorded.")] = False,
    camera_ca: Annotated[
        Path | None,
        flag("--camera-ca", "A camera's own certificate, or its authority's, to trust. As PEM.", metavar="FILE"),
    ] = None,
) -> None:
    if is_camera(source):
        camera = Camera(source, camera_ca, stream=stream or Camera(source).name)
        run_async(_send_frames(camera, camera.name, reading, connection, fast=True), until_stopped=True)
    elif has_pictures(file := Path(source)):
        run_async(_send_frames(reading.reader().open_video_stream(file, stream), file.name, reading, connection, fast))
    else:
        with reading.reader().open_streams(file, stream) as paths:
            run_async(_send_points(paths, file, reading, connection, fast))


async def _stream_settings(bus: Bus) -> Library:
    """The streams' settings, or none for a sensor's account that has only the right to write its topic."""
    try:
        return await bus.library("stream")
    except ForbiddenError:
        print_status(
            "This user may not read the streams' settings. The services apply them on top of any flags given here."
        )
        return Library()


async def _send_points(
    paths: list[SpooledTrajectory], file: Path, reading: FileFlags, connection: TargetFlags, fast: bool
) -> None:
    points, streams = sum(map(len, paths)), list(dict.fromkeys(path.stream_id for path in paths))
    async with connection.target().bus(live=True) as bus:
        library = await _stream_settings(bus)
        with error_context(str(file)):
            jobs = [ReplayJob.checked(path, reading.settings(), library.settings_for(path.stream_id)) for path in paths]
        with progress(f"Publishing {file.name}", points) as advance:
            await replay(Client(bus), jobs, fast, advance)
        text = f"Published {counted(points, 'point')} of {counted(len(streams), 'stream')} to {bus.where}"
        result({"points": points, "streams": streams, "where": bus.where}, text)


async def _send_frames(video: VideoSource, name: str, reading: FileFlags, connection: TargetFlags, fast: bool) -> None:
    stream = video.stream_id
    async with connection.target().bus(live=True) as bus:
        with error_context(name):
            mirror = sender_settings(reading.settings(), (await _stream_settings(bus)).settings_for(stream)).mirror
        print_status(f"Publishing as the stream {stream}")
        playback = Playback(video, bool(mirror), fast)
        with progress(f"Publishing {name}"):
            await Client(bus).publish(stream, playback, end=not isinstance(video, Camera))
        text = f"Published {counted(playback.frames, 'frame')} of {stream} to {bus.where}"
        result({"frames": playback.frames, "streams": [stream], "where": bus.where}, text)
