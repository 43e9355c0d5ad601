"""`publish`, `tail`, and `stream set, unset`."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Literal

import typer

from kinestream.cli.flags import FileFlags, PlaceFlags, SettingFlags, StreamId, flag
from kinestream.cli.library import change_library
from kinestream.errors import InputError, about

Pattern = Annotated[str, typer.Argument(help="Stream ids, with * and ? as wildcards.")]


def publish(
    file: Path,
    reading: FileFlags,
    place: PlaceFlags,
    stream: StreamId = None,
    fast: Annotated[bool, flag("--fast", "Send it all at once, not at the pace it was recorded.")] = False,
) -> None:
    """Send a recording to a running system, as its sensor would have."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.replay import prepare, replay
    from kinestream.cli.terminal import counted, progress, result
    from kinestream.client import Client

    paths = reading.read_streams(file, stream)
    points, streams = sum(map(len, paths)), list(dict.fromkeys(path.stream_id for path in paths))

    async def send() -> None:
        async with Place.of(place).bus(live=True) as bus:
            library = await bus.library()
            with about(str(file)):
                takes = [prepare(path, reading.settings(), library.settings_for(path.stream)) for path in paths]
            with progress(f"Publishing {file.name}", points) as advance:
                await replay(Client(bus), takes, fast, advance)
            text = f"Published {counted(points, 'point')} of {counted(len(streams), 'stream')} to {bus.where}"
            result({"points": points, "streams": streams, "where": bus.where}, text)

    run_async(send())


def tail(
    place: PlaceFlags,
    topic: Annotated[
        Literal["recognitions", "movements", "dead-letters", "spikes", "trajectories"], typer.Argument()
    ] = "recognitions",
    stream: Annotated[str | None, flag("--stream", "Only this stream.", metavar="ID")] = None,
    from_start: Annotated[bool, flag("--from-start", "Begin with the oldest record that is kept.")] = False,
    count: Annotated[int | None, flag("--count", "Stop after this many.", min=1)] = None,
) -> None:
    """Print a topic's records as they arrive. A repeated recognition is printed once."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.terminal import say
    from kinestream.cli.watch import print_records
    from kinestream_schemas.topics import TOPICS

    async def follow() -> None:
        async with (
            Place.of(place).bus(live=True) as bus,
            aclosing(await bus.listen(TOPICS[topic], from_start=from_start)) as listener,
        ):
            say(f"Listening to {topic} of {bus.where}")
            await print_records(listener, TOPICS[topic], stream, count)

    run_async(follow(), until_stopped=True)


def set_(pattern: Pattern, flags: SettingFlags, place: PlaceFlags) -> None:
    """Say how to read the streams whose ids match. Where patterns overlap, the more specific wins."""
    if flags == SettingFlags():
        raise InputError("give a setting, such as --y-down or --dead-zone 2")
    change_library(place, lambda library: library.setting(pattern, flags.settings()))


def unset(pattern: Pattern, place: PlaceFlags) -> None:
    """Remove a pattern's settings."""
    change_library(place, lambda library: library.removing(f"stream/{pattern}"))
