"""The `bridge` command, and its dry run."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

from kinestream.cli.flags import Host, Port, TargetFlags, TimeUnitFlag, TopicFlags, field_names, flag
from kinestream.errors import InputError, explain

if TYPE_CHECKING:
    from kinestream.cli.target import Target
    from kinestream.connectors.bridge.fields import Fields

SHOWN = 10
MAX_SEARCHED = 10_000  # a dry run looks this far back in each partition for records that are not tombstones


def bridge(
    source: Annotated[str, flag("--from", "Your topic of JSON records.", metavar="TOPIC")],
    place: TargetFlags,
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
    from kinestream.cli.loop import run_async
    from kinestream.cli.target import Target
    from kinestream.cli.workers import run_bridge
    from kinestream.connectors.bridge.fields import Fields

    where, reading = Target.of(place, topics), Fields(field_names(fields), time_unit, stream)
    if dry_run:
        run_async(_show(where, source, reading))
    else:
        run_async(run_bridge(where, source, reading, from_now, host, port), until_stopped=True, service="bridge")


async def _show(place: "Target", source: str, fields: "Fields") -> None:
    from kinestream.cli.terminal import counted, print_status, show_points
    from kinestream.connectors.bridge.service import source_partitions
    from kinestream.records import Record
    from kinestream.times import in_seconds
    from kinestream.transport.kafka.reading import OffsetLookup, read_between

    async with place.cluster() as cluster, aclosing(OffsetLookup(cluster)) as surveyor:
        firsts, ends = await surveyor.offset_range(source, await source_partitions(cluster, source))
        for depth in (2 * SHOWN, MAX_SEARCHED):
            starts = {number: max(end - depth, firsts[number]) for number, end in ends.items()}
            latest: list[Record] = []
            async for batch in read_between(cluster, source, starts, ends):
                latest += [record for record in batch if record.value is not None]
                latest = sorted(latest, key=lambda record: record.timestamp)[-SHOWN:]
            if len(latest) == SHOWN or starts == firsts:
                break
    if not latest:
        raise InputError(f"{source} is empty" if firsts == ends else f"{source} has no recent record with a value")
    refused = 0
    for record in latest:
        where = f"partition {record.partition}, offset {record.offset}"
        try:
            stream, points = fields.read(record.key, record.value or b"", record.timestamp / 1000)
            in_seconds(points.t or [0], points.time_unit)
        except ValueError as error:
            print_status(f"{where}: {explain(error)}")
            refused += 1
        else:
            show_points(stream, points)
    if refused:
        raise InputError(f"{refused} of the last {len(latest)} would be dead letters")
    print_status(f"The last {counted(len(latest), 'record')} would be sent as shown. Nothing was sent.")
