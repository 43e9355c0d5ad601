"""The `bridge` command, and its dry run."""

from typing import Annotated

from kinestream.cli.flags import Host, Port, TargetFlags, TimeUnitFlag, TopicFlags, field_names, flag
from kinestream.cli.loop import run_async
from kinestream.cli.terminal import print_status, show_points
from kinestream.connectors.bridge.dry_run import latest_records
from kinestream.connectors.bridge.fields import Fields
from kinestream.errors import InputError, explain
from kinestream.launcher.target import Target
from kinestream.launcher.workers import run_bridge
from kinestream.plurals import counted
from kinestream.times import in_seconds

DRY_RUN_RECORDS = 10  # A dry run shows this many, which fit on one screen.


def bridge(
    source: Annotated[str, flag("--from", "Your topic of JSON records.", metavar="TOPIC")],
    connection: TargetFlags,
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
    target, mapping = connection.target(topics), Fields(field_names(fields), time_unit, stream)
    if dry_run:
        run_async(_dry_run(target, source, mapping))
    else:
        run_async(run_bridge(target, source, mapping, from_now, host, port), until_stopped=True, service="bridge")


async def _dry_run(target: Target, source: str, fields: Fields) -> None:
    async with target.cluster() as cluster:
        latest = await latest_records(cluster, source, DRY_RUN_RECORDS)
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
