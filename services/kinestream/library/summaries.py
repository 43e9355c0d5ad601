"""An example in a line."""

from kinestream.library.contents import Library
from kinestream.library.entries import identity_of, kind_of
from kinestream.paths.examples import axes_of
from kinestream_schemas.gateway import ExampleSummary
from kinestream_schemas.library import ClipExample, Example


def summaries_of(library: Library) -> list[ExampleSummary]:
    """Every example, with the unusable ones last."""
    usable = [summary_of(example_id, example) for example_id, example in library.recordings.items()]
    return usable + [
        ExampleSummary(id=identity_of(key), kind=kind, label=entry.label or "", problem=entry.reason)
        for key, entry in library.unusable.items()
        for kind in ("gesture", "action")
        if kind == kind_of(key)
    ]


def summary_of(example_id: str, example: Example | ClipExample) -> ExampleSummary:
    return ExampleSummary(
        id=example_id,
        kind=example.kind,
        label=example.label,
        name=example.name,
        dimensions=axes_of(example) if isinstance(example, Example) else None,
        points=len(example.x) if isinstance(example, Example) else None,
        seconds=round(example.t[-1] - example.t[0], 2) if example.t else None,
    )
