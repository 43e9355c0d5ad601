"""An example in a line."""

from kinestream.paths.examples import axes_of
from kinestream_schemas.gateway import ExampleSummary
from kinestream_schemas.library import ClipExample, Example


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
