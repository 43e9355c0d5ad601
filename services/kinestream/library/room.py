"""Refuses what would take a library past its limits."""

from collections.abc import Mapping
from math import prod

from kinestream.errors import InputError
from kinestream_schemas.library import ClipExample, Entry, Example, LabelRule
from kinestream_schemas.limits import MAX_CLIPS, MAX_EXAMPLES, MAX_FACTS, MAX_FOOTAGE_S, MAX_LABELS, MAX_VERSIONS


def check_room(entries: Mapping[str, Entry], put: Mapping[str, Entry]) -> None:
    """Counts only the kinds that are being added."""
    kinds = {entry.kind for entry in put.values()}
    if len(entries) + len(put) > MAX_FACTS < sum(key.startswith("fact/") for key in entries.keys() | put.keys()):
        raise InputError(f"a library holds up to {MAX_FACTS:,} facts")
    if kinds & {"gesture", "action", "label"}:
        after = {**entries, **put}
        _check_recordings([e for e in after.values() if type(e) is Example or type(e) is ClipExample])
        _check_versions(after)


def _check_recordings(taught: list[Example | ClipExample]) -> None:
    if len(taught) > MAX_EXAMPLES or len({example.label for example in taught}) > MAX_LABELS:
        raise InputError(f"a library holds up to {MAX_EXAMPLES:,} examples and {MAX_LABELS:,} labels")
    clips = [example for example in taught if isinstance(example, ClipExample)]
    if len(clips) > MAX_CLIPS or sum(clip.t[-1] - clip.t[0] for clip in clips) > MAX_FOOTAGE_S:
        raise InputError(f"a library holds up to {MAX_CLIPS:,} clips and {MAX_FOOTAGE_S / 60:.0f} minutes of them")


def _check_versions(entries: Mapping[str, Entry]) -> None:
    ways = {rule.label: prod(rule.settings.ways) for rule in entries.values() if type(rule) is LabelRule}
    versions = (ways.get(entry.label, 1) for entry in entries.values() if type(entry) is Example)
    if ways and sum(count for count in versions if count > 1) > MAX_VERSIONS:
        raise InputError(
            f"the labels' settings may make up to {MAX_VERSIONS:,} versions of their examples; "
            "such a label needs only a few examples, and a round one needs only --any-start"
        )
