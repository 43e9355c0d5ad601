"""Where a group of subscribers starts to read each partition.

A new group starts at the end. A partition that is added later must be read from its start, even if the group was away
at the time. To tell the two apart, each commit's metadata holds how many partitions there were when the group began.
"""

from collections.abc import Iterable, Mapping

from aiokafka import OffsetAndMetadata

from kinestream.transport.bus import OffsetRange, Offsets

METADATA_PREFIX = "partitions="

Commits = Mapping[int, OffsetAndMetadata]  # by partition


class StartingPoints:
    def __init__(self, initial: Offsets) -> None:
        """`initial` is where a new group starts. It is fixed before joining, so no rebalance can move it on."""
        self._initial, self._original_count = dict(initial), len(initial)

    @property
    def metadata(self) -> str:
        return f"{METADATA_PREFIX}{self._original_count}"

    def choose(self, partitions: Iterable[int], commits: Commits, extent: OffsetRange) -> Offsets:
        """
        >>> offset_range = OffsetRange(firsts={0: 0, 1: 0, 2: 0}, ends={0: 9, 1: 9, 2: 9})
        >>> StartingPoints(offset_range.ends).choose(range(3), {0: OffsetAndMetadata(4, "partitions=2")}, offset_range)
        {0: 4, 1: 9, 2: 0}
        """
        for number, commit in commits.items():
            self._initial.pop(number, None)  # Kafka drops a commit with its topic, and the next topic is all new
            self._original_count = min(self._original_count, _original_count(commit, commits))
        known = {number: offset for number, offset in self._initial.items() if number < self._original_count}
        known |= {number: commit.offset for number, commit in commits.items()}
        starts = {number: known.get(number, extent.firsts[number]) for number in partitions}
        # An offset past the end belongs to a topic that has since been made again.
        return {number: at if at <= extent.ends[number] else extent.firsts[number] for number, at in starts.items()}


def _original_count(commit: OffsetAndMetadata, commits: Commits) -> int:
    """Releases up to 0.4.0 wrote no metadata, but committed every partition that there was."""
    before, _, count = (commit.metadata or "").partition(METADATA_PREFIX)
    return int(count) if count.isdecimal() and not before else max(commits) + 1
