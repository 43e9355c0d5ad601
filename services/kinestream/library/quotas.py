"""Counts what a library holds, and refuses a change that would exceed the limits in `kinestream_schemas.limits`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod

from kinestream.errors import InputError
from kinestream_schemas.library import ClipExample, Entry, Example, Fact, LabelRule
from kinestream_schemas.limits import MAX_CLIPS, MAX_EXAMPLES, MAX_FACTS, MAX_LABELS, MAX_TOTAL_CLIP_S, MAX_VARIANTS


@dataclass
class Usage:
    """The counts are updated with each change, so that teaching need not go through the whole library."""

    gestures: Counter[str] = field(default_factory=Counter)  # This and the next two are by label.
    clips: Counter[str] = field(default_factory=Counter)
    # For each label, the most rotated, mirrored or restarted copies that its settings make of one example.
    copies_per_example: dict[str, int] = field(default_factory=dict)
    clips_s: float = 0.0
    facts: int = 0

    def updated(self, added: Iterable[Entry], removed: Iterable[Entry] = ()) -> "Usage":
        usage = Usage(self.gestures.copy(), self.clips.copy(), dict(self.copies_per_example), self.clips_s, self.facts)
        for sign, entries in ((-1, removed), (1, added)):
            for entry in entries:
                usage._count(entry, sign)
        return usage

    def check(self, kinds: set[str]) -> None:
        """Checks only the limits on the kinds that are being added, so that a full library can still be trimmed."""
        if "fact" in kinds and self.facts > MAX_FACTS:
            raise InputError(f"a library holds up to {MAX_FACTS:,} facts")
        if not kinds & {"gesture", "action", "label"}:
            return
        taught = self.gestures + self.clips
        if taught.total() > MAX_EXAMPLES or len(taught) > MAX_LABELS:
            raise InputError(f"a library holds up to {MAX_EXAMPLES:,} examples and {MAX_LABELS:,} labels")
        if self.clips.total() > MAX_CLIPS or self.clips_s > MAX_TOTAL_CLIP_S:
            raise InputError(
                f"a library holds up to {MAX_CLIPS:,} clips and {MAX_TOTAL_CLIP_S / 60:.0f} minutes of them"
            )
        if (
            sum(variants * self.gestures[label] for label, variants in self.copies_per_example.items() if variants > 1)
            > MAX_VARIANTS
        ):
            raise InputError(
                f"the labels' settings may make up to {MAX_VARIANTS:,} versions of their examples; "
                "such a label needs only a few examples, and a round one needs only --any-start"
            )

    def _count(self, entry: Entry, sign: int) -> None:
        if type(entry) is Fact:
            self.facts += sign
        elif type(entry) is Example:
            self.gestures[entry.label] += sign
        elif type(entry) is ClipExample:
            self.clips[entry.label] += sign
            self.clips_s += sign * (entry.t[-1] - entry.t[0])
        elif type(entry) is LabelRule:
            self.copies_per_example[entry.label] = prod(entry.settings.variant_counts) if sign > 0 else 1
