"""Describes examples without their data, for `kinestream library list` and the gateway."""

from kinestream.library.entries import identity_of, kind_of
from kinestream.library.library import Library
from kinestream.recordings import BY_KIND
from kinestream.recordings.modality import AnyExample
from kinestream_schemas.gateway import ExampleSummary


def summaries_of(library: Library) -> list[ExampleSummary]:
    """Every example, with the unusable ones last."""
    usable = [summary_of(example_id, example) for example_id, example in library.recordings.items()]
    return usable + [
        ExampleSummary(id=identity_of(key), kind=modality.kind, label=entry.label or "", problem=entry.reason)
        for key, entry in library.unusable.items()
        if (modality := BY_KIND.get(kind_of(key)))
    ]


def summary_of(example_id: str, example: AnyExample) -> ExampleSummary:
    return ExampleSummary(
        id=example_id,
        kind=example.kind,
        label=example.label,
        name=example.name,
        seconds=round(example.t[-1] - example.t[0], 2) if example.t else None,
        **BY_KIND[example.kind].details(example),
    )
