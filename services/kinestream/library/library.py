"""An immutable library. Its `plan_*` methods work out a `Change`, which a store then applies."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from typing import Self, TypeVar

from kinestream.errors import InputError, MissingError, error_context
from kinestream.library.entries import (
    MOVEMENTS_KEY,
    Unusable,
    check_entry,
    digest,
    fact_matches,
    identity_of,
    key_of,
    kind_of,
    label_key,
)
from kinestream.library.quotas import Usage
from kinestream.paths.examples import axes_of, is_closed, trace_of
from kinestream.recordings import modality_of
from kinestream.recordings.modality import AnyExample, Recording
from kinestream_schemas.library import (
    ClipExample,
    Entry,
    Example,
    Fact,
    LabelRule,
    LabelSettings,
    MovementTable,
    StreamRule,
    StreamSettings,
)
from kinestream_schemas.limits import MAX_NAME_LENGTH
from kinestream_schemas.names import BACKGROUND, as_label, derived_suffix, matches_pattern
from kinestream_schemas.recognitions import Kind

ExampleType = TypeVar("ExampleType", Example, ClipExample)
AnyEntry = TypeVar("AnyEntry", bound=Entry)


@dataclass(frozen=True)
class Change:
    """Entries to put and keys to remove, applied atomically. It is false if it would change nothing."""

    put: Mapping[str, Entry] = field(default_factory=dict)
    remove: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.put or self.remove)


class Library:
    """Entries by key. A service's copy has the digests of all entries, but loads only those that it uses."""

    def __init__(
        self,
        entries: Mapping[str, Entry] | None = None,
        digests: Mapping[str, str] | None = None,
        overrides: StreamSettings | None = None,
        unusable: Mapping[str, Unusable] | None = None,
    ) -> None:
        self._overrides = overrides or StreamSettings()
        self.entries = dict(entries or {})
        self.digests = dict(digests or {key: digest(entry) for key, entry in self.entries.items()})
        self.unusable = dict(unusable or {})

    @classmethod
    def loaded(cls, loaded: Mapping[str, Entry | Unusable], digests: Mapping[str, str]) -> Self:
        """Builds a library from what a store holds, setting the unusable entries apart."""
        entries = {key: entry for key, entry in loaded.items() if not isinstance(entry, Unusable)}
        return cls(entries, digests, None, {key: entry for key, entry in loaded.items() if isinstance(entry, Unusable)})

    @cached_property
    def version(self) -> str:
        return sha256(" ".join(sorted(self.digests.values())).encode()).hexdigest()[:16]

    def is_same_as(self, other: "Library") -> bool:
        """Compares the unusable entries too, because repairing a damaged entry does not change the version."""
        return self.version == other.version and self.unusable.keys() == other.unusable.keys()

    def agrees_with(self, other: "Library", kinds: frozenset[str]) -> bool:
        """Whether the two have the same entries of these kinds."""
        changed = {key for key, _ in self.digests.items() ^ other.digests.items()}
        return not any(kind_of(key) in kinds for key in changed | (self.unusable.keys() ^ other.unusable.keys()))

    @cached_property
    def examples(self) -> dict[str, Example]:
        """The examples of gestures, by id."""
        return self._by_id(Example)

    @cached_property
    def clips(self) -> dict[str, ClipExample]:
        return self._by_id(ClipExample)

    @cached_property
    def recordings(self) -> dict[str, AnyExample]:
        return {**self.examples, **self.clips}

    @cached_property
    def facts(self) -> dict[str, Fact]:
        """The facts by id, sorted by object, color, shape and action."""
        return dict(sorted(self._of_kind(Fact), key=lambda pair: pair[1].words))

    def _by_id(self, kind: type[ExampleType]) -> dict[str, ExampleType]:
        """The examples are sorted by label and then id, so that no model depends on the order of teaching."""
        return dict(sorted(self._of_kind(kind), key=lambda pair: pair[1].label))

    def _of_kind(self, kind: type[AnyEntry]) -> list[tuple[str, AnyEntry]]:
        """Pairs of an identity and an entry, sorted by identity."""
        return sorted((identity_of(key), entry) for key, entry in self.entries.items() if type(entry) is kind)

    @cached_property
    def stream_rules(self) -> list[StreamRule]:
        """The rules from the least specific pattern to the most, judged by how many characters are not wildcards."""
        rules = [rule for _, rule in self._of_kind(StreamRule)]
        return sorted(rules, key=lambda rule: (len(re.sub(r"[*?]", "", rule.pattern)), -rule.pattern.count("*")))

    @property
    def movement_table(self) -> MovementTable | None:
        table = self.entries.get(MOVEMENTS_KEY)
        return table if isinstance(table, MovementTable) else None

    def gestures(self) -> dict[int, dict[str, Example]]:
        """The examples that may fire, by their number of axes."""
        by_axes: dict[int, dict[str, Example]] = {}
        for example_id, example in self.examples.items():
            if example.label != BACKGROUND:
                by_axes.setdefault(axes_of(example), {})[example_id] = example
        return by_axes

    @cached_property
    def label_rules(self) -> list[LabelRule]:
        return [rule for _, rule in self._of_kind(LabelRule)]

    def label_settings(self, label: str) -> LabelSettings:
        rule = self.entries.get(label_key(label))
        return rule.settings if isinstance(rule, LabelRule) else LabelSettings()

    @cached_property
    def gesture_axes(self) -> set[int]:
        return set(self.gestures())

    @cached_property
    def taught_kinds(self) -> set[str]:
        """The kinds of example that it has, other than background."""
        return {example.kind for example in self.recordings.values() if example.label != BACKGROUND}

    @cached_property
    def clip_kinds(self) -> list[Kind]:
        """The kinds of movement that a camera can fire."""
        actions: list[Kind] = ["action"] if "action" in self.taught_kinds else []
        return [*actions, "gesture"] if 2 in self.gesture_axes else actions

    def background(self, axes: int) -> list[Example]:
        return [e for e in self.examples.values() if e.label == BACKGROUND and axes_of(e) == axes]

    @cached_property
    def settings_for(self) -> Callable[[str], StreamSettings]:
        """Gives the settings of the stream with this id."""
        # The cache must not refer to the library. That cycle would keep every outdated library in memory for long.
        return lru_cache(maxsize=100_000)(partial(_settings_for, self.stream_rules, self._overrides))

    def with_overrides(self, settings: StreamSettings) -> Self:
        """The same library, reading every recording with these settings on top of its stream's."""
        return type(self)(self.entries, self.digests, settings, self.unusable)

    def make_example(self, label: str, recording: Recording) -> tuple[str, AnyExample]:
        """A recording as an example, read by its stream's settings, and the id that it would have."""
        modality, label = modality_of(recording), as_label(label)
        name = (recording.recording or recording.stream or "")[-MAX_NAME_LENGTH:] or None
        with error_context(f"cannot teach {recording.recording or recording.stream or 'the recording'} as {label!r}"):
            example = modality.make_example(label, name, recording, self.settings_for(recording.stream_id))
        return digest(example), example

    def plan(self, add: Iterable[Entry] = (), remove: Iterable[str] = ()) -> Change:
        """The change that adds these entries and removes these keys, leaving out what is already so.

        Every change is planned here, so that none can store an invalid entry or exceed a quota.
        """
        keyed = {key_of(entry): entry for entry in add}
        put = {key: e for key, e in keyed.items() if self.digests.get(key) != digest(e) or key in self.unusable}
        removed = {key: self.entries.get(key) for key in remove if key in self.digests and key not in keyed}
        usage = self._usage_after(Change(put, tuple(removed)))
        usage.check({entry.kind for entry in put.values()})
        for key, entry in put.items():
            with error_context(f"the {kind_of(key)} {getattr(entry, 'name', None) or getattr(entry, 'label', key)!r}"):
                check_entry(entry, thoroughly=True)
        # A label's settings go with its last example.
        emptied = {
            label_key(e.label) for e in removed.values() if isinstance(e, Example) and not usage.gestures[e.label]
        }
        return Change(put, (*removed, *(emptied & self.digests.keys()) - removed.keys() - keyed.keys()))

    def plan_add(self, entries: Iterable[Entry]) -> Change:
        return self.plan(add=entries)

    def plan_set_stream(self, pattern: str, settings: StreamSettings) -> Change:
        """The change that lays these settings over those that the pattern already has."""
        with error_context("the stream settings"):
            rule = StreamRule(pattern=pattern, settings=settings)
        if isinstance(old := self.entries.get(key_of(rule)), StreamRule):
            rule = StreamRule(pattern=pattern, settings=old.settings.overridden_by(settings))
        return self.plan_add([rule])

    def plan_set_label(self, label: str, settings: LabelSettings) -> Change:
        """The change that lays these settings over those that the label already has."""
        label = self._stored_label(label)
        own = [example for example in self.examples.values() if example.label == label != BACKGROUND]
        if not own:
            raise InputError(
                f"settings are for gestures, and none is labelled {label!r}; see `kinestream library list`"
            )
        if settings.any_start and not any(is_closed(trace_of(example)) for example in own):
            raise InputError(
                f"{label!r} cannot start anywhere: none of its examples is one stroke that ends where it began"
            )
        return self.plan_add([LabelRule(label=label, settings=self.label_settings(label).overridden_by(settings))])

    def plan_unset_label(self, label: str, names: Iterable[str] = ()) -> Change:
        """The change that gives these settings of a label their defaults again, or all of them if none is named."""
        label, known = self._stored_label(label), LabelSettings.model_fields.keys()
        if unknown := (names := set(names) or set(known)) - known:
            raise InputError(f"a label has no setting {min(unknown)!r}; it has {', '.join(known)}")
        if label_key(label) not in self.digests:
            raise MissingError(f"{label!r} has no settings; see `kinestream library list`")
        if kept := self.label_settings(label).model_dump(exclude=names, exclude_none=True):
            return self.plan(add=[LabelRule(label=label, settings=LabelSettings(**kept))])
        return self.plan(remove=[label_key(label)])

    def plan_forget(self, name: str) -> Change:
        """The change that removes a label's examples and settings, or the one example with this id.

        An unusable entry is also removed by its key.
        """
        label = self._stored_label(name)
        keys = [f"{e.kind}/{own_id}" for own_id, e in self.recordings.items() if label in (e.label, own_id)]
        keys += [key for key, entry in self.unusable.items() if label in (entry.label, key, identity_of(key))]
        if not (change := self.plan(remove=[*keys, label_key(label)])):
            raise MissingError(f"the library has no label or example {name!r}; see `kinestream library list`")
        return change

    def plan_forget_facts(self, object: str, color: str | None, shape: str | None, action: str | None) -> Change:
        """The change that removes an object's facts, or those of them that say what is given."""
        keys = [
            f"fact/{fact_id}"
            for fact_id, fact in self.facts.items()
            if fact_matches(fact, object, color, shape, action)
        ]
        if not keys:
            raise MissingError(f"the library has no such fact about {object!r}; see `kinestream library list`")
        return self.plan(remove=keys)

    def plan_remove(self, key: str) -> Change:
        if key not in self.digests:
            raise MissingError(f"the library has no {key.replace('/', ' ', 1)}; see `kinestream library list`")
        return self.plan(remove=[key])

    def with_change(self, change: Change) -> Self:
        """The library that results from a change."""
        library = type(self)(self.entries, self.digests, self._overrides, self.unusable)
        for key in (*change.remove, *change.put):
            library.unusable.pop(key, None)
            library.entries.pop(key, None)
            library.digests.pop(key, None)
        library.entries |= change.put
        library.digests |= {key: digest(entry) for key, entry in change.put.items()}
        # Carrying these cached values over saves a pass through all the entries.
        library._usage = self._usage_after(change)
        if not any(key.startswith("stream/") for key in (*change.put, *change.remove)):
            library.stream_rules = self.stream_rules
        return library

    def _stored_label(self, name: str) -> str:
        """The label that teaching would have made of this name, unless an import has brought that very spelling."""
        return name if self._usage.gestures[name] or self._usage.clips[name] else as_label(name)

    @cached_property
    def _usage(self) -> Usage:
        return Usage().updated(self.entries.values())

    def _usage_after(self, change: Change) -> Usage:
        replaced = (self.entries[key] for key in {*change.put, *change.remove} if key in self.entries)
        return self._usage.updated(change.put.values(), replaced)


def _settings_for(rules: list[StreamRule], overrides: StreamSettings, stream: str) -> StreamSettings:
    """A derived stream already has its sensor's settings applied, so it takes only the rules written for it."""
    settings, suffix = StreamSettings(), derived_suffix(stream)
    for rule in rules:
        if rule.pattern.endswith(suffix) and matches_pattern(stream, rule.pattern):
            settings = settings.overridden_by(rule.settings)
    return settings if suffix else settings.overridden_by(overrides)
