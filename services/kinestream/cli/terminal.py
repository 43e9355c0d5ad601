"""Results go to standard output, as JSON lines unless it is a terminal. All else goes to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from kinestream_schemas.associations import Association, Recalled
from kinestream_schemas.dead_letters import DeadLetter
from kinestream_schemas.library import Fact
from kinestream_schemas.movements import Movements
from kinestream_schemas.recognitions import Recognition
from kinestream_schemas.trajectories import Points


def result(fields: Mapping[str, Any], text: str) -> None:
    """Prints `text` on a terminal, and otherwise `fields` as JSON."""
    print(text if sys.stdout.isatty() else json.dumps(fields), flush=True)


def show(record: BaseModel) -> None:
    if not sys.stdout.isatty():
        text = record.model_dump_json(exclude_none=True)
    elif isinstance(record, Recognition):
        text = f"{record.stream}  {record.start:.2f} to {record.end:.2f} s  {record.label}  (score {record.score:.2f})"
    elif isinstance(record, Recalled):
        text = f"{described(record)}  (score {record.score:.2f})"
    elif isinstance(record, Association):
        text = f"{record.stream}  {record.label} recalls {'; '.join(map(described, record.recalled))}"
    elif isinstance(record, Movements):
        text = f"{record.stream}  {' '.join(record.labels)}"
    elif isinstance(record, DeadLetter):
        text = f"{record.service}  {record.stream or '-'}  {record.reason}"
    else:
        text = record.model_dump_json(exclude_none=True)
    print(text, flush=True)


def show_points(stream: str, points: Points) -> None:
    """Adds the stream id, which on Kafka is only in the record's key."""
    print(json.dumps({"stream": stream} | json.loads(points.model_dump_json(exclude_unset=True))), flush=True)


def described(fact: Fact | Recalled) -> str:
    """A fact in words, as in "cup: white rectangle, drink"."""
    look = " ".join(filter(None, (fact.color, fact.shape)))
    return f"{fact.object}: {', '.join(filter(None, (look, fact.action)))}"


def print_status(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(text: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Shows a progress bar on a terminal until the block ends. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    # Rich takes 25 ms to import, which a script that runs many commands would pay for nothing.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(text, total=total)
        yield lambda done: bar.advance(task, done)
