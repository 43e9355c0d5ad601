"""The `kinestream` command."""

import os
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from kinestream.cli import (
    bridge,
    demo,
    evaluate,
    facts,
    labels,
    library,
    offline,
    publish,
    reviewing,
    serve,
    streams,
    teaching,
)
from kinestream.cli.flags import expand_groups
from kinestream.errors import KinestreamError


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no flag whose value may be left out, as that of --plot may."""
        following = [*args[1:], "--"][: len(args)]
        bare = [arg == "--plot" and after.startswith("--") for arg, after in zip(args, following, strict=True)]
        return super().parse_args(
            ctx, ["--plot=." if is_bare else arg for arg, is_bare in zip(args, bare, strict=True)]
        )


def group(text: str, *commands: Callable[..., None]) -> typer.Typer:
    app = typer.Typer(
        help=text,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
    )
    for command in commands:
        app.command(command.__name__.rstrip("_"), cls=Command)(expand_groups(command))
    return app


def make_app() -> typer.Typer:
    app = group(
        "Teach it a movement from a few examples, and it recognizes that movement in live streams. "
        "Every flag is also an environment variable: --y-down is KINESTREAM_Y_DOWN.",
        demo.demo,
        teaching.teach,
        offline.recognize,
        labels.label,
        evaluate.evaluate,
        facts.fact,
        facts.recall,
        serve.up,
        serve.run,
        serve.broker,
        publish.publish,
        streams.tail,
        bridge.bridge,
    )
    app.add_typer(group("Settings for live streams.", streams.set_, streams.unset), name="stream")
    app.add_typer(
        group(
            "Manage what was taught.",
            library.list_,
            reviewing.set_,
            reviewing.unset,
            reviewing.check,
            library.forget,
            library.export,
            library.import_,
        ),
        name="library",
    )
    return app


def main() -> None:
    # Our matrices and pictures are small. More threads would only spin, on cores that the other services need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    try:
        make_app()(prog_name="kinestream")
    except KinestreamError as error:
        sys.exit(f"kinestream: {error}")
    except OSError as error:
        sys.exit(f"kinestream: {f'{error.filename}: {error.strerror}' if error.filename else error}")
