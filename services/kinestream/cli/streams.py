"""`tail`, which prints a topic's records, and `stream set` and `unset`, which change how streams are read."""

from contextlib import aclosing
from typing import Annotated

import typer

from kinestream.cli.file_flags import SettingFlags
from kinestream.cli.flags import TargetFlags, flag
from kinestream.cli.library import change_library
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import print_status
from kinestream.cli.watch import print_records
from kinestream.errors import InputError
from kinestream.registry import TopicName, all_topics
from kinestream.transport.filters import Filter
from kinestream_schemas.topics import EVENT_TOPICS

Pattern = Annotated[str, typer.Argument(help="Stream ids, with * and ? as wildcards.")]


def tail(
    connection: TargetFlags,
    topic: Annotated[TopicName, typer.Argument()] = "recognitions",
    stream: Annotated[str | None, flag("--stream", "Only this stream. * and ? are wildcards.", metavar="ID")] = None,
    label: Annotated[str | None, flag("--label", "Only events with this label.", metavar="LABEL")] = None,
    from_start: Annotated[bool, flag("--from-start", "Begin with the oldest record that is kept.")] = False,
    count: Annotated[int | None, flag("--count", "Stop after this many.", min=1)] = None,
) -> None:
    if label is not None and all_topics()[topic] not in EVENT_TOPICS:
        raise InputError(f"--label is for recognitions and associations, not for {topic}")
    wanted = Filter.of([stream], labels=[label])

    async def listen() -> None:
        async with (
            connection.target().bus(live=True) as bus,
            aclosing(await bus.listen(all_topics()[topic], from_start=from_start)) as listener,
        ):
            print_status(f"Listening to {topic} of {bus.where}")
            await print_records(listener, all_topics()[topic], wanted, count)

    run_async(listen(), until_stopped=True)


def set_(pattern: Pattern, flags: SettingFlags, connection: TargetFlags) -> None:
    if flags == SettingFlags():
        raise InputError("give a setting, such as --y-down or --dead-zone 2")
    change_library(connection, lambda library: library.plan_set_stream(pattern, flags.settings()))


def unset(pattern: Pattern, connection: TargetFlags) -> None:
    change_library(connection, lambda library: library.plan_remove(f"stream/{pattern}"))
