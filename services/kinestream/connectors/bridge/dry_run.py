"""Finds the latest records of a user's topic for `bridge --dry-run`, without joining a consumer group."""

from contextlib import aclosing

from kinestream.connectors.bridge.service import source_partitions
from kinestream.errors import InputError
from kinestream.records import Record
from kinestream.transport.kafka.cluster import Cluster
from kinestream.transport.kafka.reading import OffsetLookup, read_between

MAX_SEARCHED_OFFSETS = 10_000  # How far back to look in each partition for records that are not tombstones.


async def latest_records(cluster: Cluster, source: str, count: int) -> list[Record]:
    """Up to `count` records that have a value, oldest first. Raises `InputError` if there is none."""
    async with aclosing(OffsetLookup(cluster)) as lookup:
        firsts, ends = await lookup.offset_range(source, await source_partitions(cluster, source))
        for depth in (2 * count, MAX_SEARCHED_OFFSETS):
            starts = {number: max(end - depth, firsts[number]) for number, end in ends.items()}
            latest: list[Record] = []
            async for batch in read_between(cluster, source, starts, ends):
                latest += [record for record in batch if record.value is not None]
                latest = sorted(latest, key=lambda record: record.timestamp)[-count:]
            if len(latest) == count or starts == firsts:
                break
    if not latest:
        raise InputError(f"{source} is empty" if firsts == ends else f"{source} has no recent record with a value")
    return latest
