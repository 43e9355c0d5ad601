"""The `kinestream` command."""

import os
import sys
from collections.abc import Callable

import typer

from kinestream.cli import demo, library, offline, serve, streams
from kinestream.cli.flags import expand_groups
from kinestream.errors import KinestreamError


def group(text: str, *commands: Callable[..., None]) -> typer.Typer:
    app = typer.Typer(
        help=text,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
    )
    for command in commands:
        app.command(command.__name__.rstrip("_"))(expand_groups(command))
    return app


def make_app() -> typer.Typer:
    app = group(
        "Teach it a movement from a few examples, and it recognizes that movement in live streams. "
        "Every flag is also an environment variable: --y-down is KINESTREAM_Y_DOWN.",
        demo.demo,
        library.teach,
        offline.recognize,
        offline.label,
        serve.up,
        serve.run,
        serve.broker,
        streams.publish,
        streams.tail,
    )
    app.add_typer(group("Settings for live streams.", streams.set_, streams.unset), name="stream")
    app.add_typer(
        group("Manage what was taught.", library.list_, library.forget, library.export, library.import_),
        name="library",
    )
    return app


def main() -> None:
    # Our matrices are small. More threads would only spin, on cores that the other services need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        make_app()(prog_name="kinestream")
    except KinestreamError as error:
        sys.exit(f"kinestream: {error}")
    except OSError as error:
        sys.exit(f"kinestream: {f'{error.filename}: {error.strerror}' if error.filename else error}")
