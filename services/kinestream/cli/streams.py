"""`tail`, and `stream set, unset`."""

from contextlib import aclosing
from typing import Annotated

import typer

from kinestream.cli.flags import SettingFlags, TargetFlags, flag
from kinestream.cli.library import change_library
from kinestream.errors import InputError
from kinestream.registry import TopicName, all_topics

Pattern = Annotated[str, typer.Argument(help="Stream ids, with * and ? as wildcards.")]


def tail(
    place: TargetFlags,
    topic: Annotated[TopicName, typer.Argument()] = "recognitions",
    stream: Annotated[str | None, flag("--stream", "Only this stream. * and ? are wildcards.", metavar="ID")] = None,
    label: Annotated[str | None, flag("--label", "Only events with this label.", metavar="LABEL")] = None,
    from_start: Annotated[bool, flag("--from-start", "Begin with the oldest record that is kept.")] = False,
    count: Annotated[int | None, flag("--count", "Stop after this many.", min=1)] = None,
) -> None:
    """Print a topic's records as they arrive. A repeated event is printed once."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.terminal import print_status
    from kinestream.cli.watch import print_records
    from kinestream.transport.filters import Filter
    from kinestream_schemas.topics import EVENT_TOPICS

    if label is not None and all_topics()[topic] not in EVENT_TOPICS:
        raise InputError(f"--label is for recognitions and associations, not for {topic}")
    wanted = Filter.of([stream], labels=[label])

    async def follow() -> None:
        async with (
            Target.of(place).bus(live=True) as bus,
            aclosing(await bus.listen(all_topics()[topic], from_start=from_start)) as listener,
        ):
            print_status(f"Listening to {topic} of {bus.where}")
            await print_records(listener, all_topics()[topic], wanted, count)

    run_async(follow(), until_stopped=True)


def set_(pattern: Pattern, flags: SettingFlags, place: TargetFlags) -> None:
    """Say how to read the streams whose ids match. Where patterns overlap, the more specific wins."""
    if flags == SettingFlags():
        raise InputError("give a setting, such as --y-down or --dead-zone 2")
    change_library(place, lambda library: library.plan_set_stream(pattern, flags.settings()))


def unset(pattern: Pattern, place: TargetFlags) -> None:
    """Remove a pattern's settings."""
    change_library(place, lambda library: library.plan_remove(f"stream/{pattern}"))
