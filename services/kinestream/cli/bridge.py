"""`bridge`."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

from kinestream.cli.flags import Host, PlaceFlags, Port, TimeUnitFlag, TopicFlags, field_names, flag
from kinestream.errors import InputError, explain

if TYPE_CHECKING:
    from kinestream.bridge.fields import Fields
    from kinestream.cli.place import Place

SHOWN = 10


def bridge(
    source: Annotated[str, flag("--from", "Your topic of JSON records.", metavar="TOPIC")],
    place: PlaceFlags,
    topics: TopicFlags,
    fields: Annotated[str | None, flag("--fields", "Where things are, as in stream=tag,t=ts,x=pos.x,y=pos.y.")] = None,
    time_unit: TimeUnitFlag = None,
    stream: Annotated[
        str | None, flag("--stream", "One id for all records. [default: the stream field, or the key]", metavar="ID")
    ] = None,
    from_now: Annotated[bool, flag("--from-now", "On the first start, skip what the topic already holds.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Show what its latest records would become; change nothing.")] = False,
    host: Host = "127.0.0.1",
    port: Port = 0,
) -> None:
    """Feed the trajectories topic from a topic that you already have."""
    from kinestream.bridge.fields import Fields
    from kinestream.cli.loop import run_async
    from kinestream.cli.place import Place
    from kinestream.cli.workers import run_bridge

    where, reading = Place.of(place, topics), Fields(field_names(fields), time_unit, stream)
    if dry_run:
        run_async(_show(where, source, reading))
    else:
        run_async(run_bridge(where, source, reading, from_now, host, port), until_stopped=True, service="bridge")


async def _show(place: "Place", source: str, fields: "Fields") -> None:
    from kinestream.bridge.service import source_partitions
    from kinestream.cli.terminal import counted, say, show_points
    from kinestream.runtime.kafka.reading import Surveyor, read_between
    from kinestream.times import in_seconds

    async with place.cluster() as cluster, aclosing(Surveyor(cluster)) as surveyor:
        firsts, ends = await surveyor.extent(source, await source_partitions(cluster, source))
        starts = {number: max(end - 2 * SHOWN, firsts[number]) for number, end in ends.items()}
        records = [record async for batch in read_between(cluster, source, starts, ends) for record in batch]
    refused, latest = 0, sorted(records, key=lambda record: record.timestamp)[-SHOWN:]
    for record in latest:
        where = f"partition {record.partition}, offset {record.offset}"
        try:
            stream, points = fields.read(record.key, record.value, record.timestamp / 1000)
            in_seconds(points.t or [0], points.time_unit)
        except ValueError as error:
            say(f"{where}: {explain(error)}")
            refused += 1
        else:
            show_points(stream, points)
    if refused or not latest:
        raise InputError(
            f"{refused} of the last {len(latest)} would be dead letters" if latest else f"{source} is empty"
        )
    say(f"The last {counted(len(latest), 'record')} would be sent as shown. Nothing was sent.")
