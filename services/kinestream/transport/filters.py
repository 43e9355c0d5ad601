"""Which records a subscriber wants. The gateway, `Client` and `tail` all decide it here."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

from kinestream.errors import InputError, error_context
from kinestream_schemas.associations import Event
from kinestream_schemas.limits import MAX_FILTER_PATTERNS
from kinestream_schemas.names import as_label, check_name, check_stream_id, is_pattern, matches_pattern
from kinestream_schemas.recognitions import Recognition

_GROUP_ENDING = re.compile(r"\.filter-[\da-f]{12}\Z")


@dataclass(frozen=True)
class Filter:
    """An empty set allows everything. A record that has no kind, or no label, passes that part of the filter."""

    streams: frozenset[str] = frozenset()  # Stream ids, and patterns with * and ?.
    kinds: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, streams: Iterable[str | None] = (), kinds: Iterable[str | None] = (), labels: Iterable[str | None] = ()
    ) -> Self:
        """Checks the streams and labels that a user gave. None stands for an argument that was left out."""
        with error_context("a stream id"):
            ids = frozenset(check_stream_id(stream) for stream in streams if stream is not None)
        with error_context("a label"):
            names = frozenset(check_name(as_label(label)) for label in labels if label is not None)
        made = cls(ids, frozenset(filter(None, kinds)), names)
        if len(made.patterns) > MAX_FILTER_PATTERNS:
            raise InputError(f"a subscription may have up to {MAX_FILTER_PATTERNS} stream patterns with * or ?")
        return made

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        return tuple(filter(is_pattern, self.streams))

    def covers_stream(self, stream: str) -> bool:
        return not self.streams or stream in self.streams or any(matches_pattern(stream, p) for p in self.patterns)

    def covers(self, stream: str, kind: str | None, label: str | None) -> bool:
        return (
            (not self.kinds or kind is None or kind in self.kinds)
            and (not self.labels or label is None or label in self.labels)
            and self.covers_stream(stream)
        )

    def covers_event(self, event: Event) -> bool:
        return self.covers(event.stream, event.kind if isinstance(event, Recognition) else None, event.label)

    def group_id(self, group: str) -> str:
        """Members with different filters would discard each other's events, so each filter is a group of its own.

        Groups find their commits by this name, so it must be the same in every release.

        >>> Filter().group_id("arm"), Filter.of(["wand"]).group_id("arm")
        ('arm', 'arm.filter-b207dbf4de12')
        """
        parts = [sorted(self.streams), sorted(self.kinds), sorted(self.labels)]
        return f"{group}.filter-{sha256(json.dumps(parts).encode()).hexdigest()[:12]}" if any(parts) else group


EVERYTHING = Filter()


def plain_group(group_id: str) -> str:
    """The group's name without the suffix that `Filter.group_id` adds."""
    return _GROUP_ENDING.sub("", group_id)
