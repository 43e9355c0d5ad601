"""The `kinestream` command: a table of its subcommands, which are imported lazily.

Importing every command would take about a second, so a process imports only the one that it runs. The table holds the
help texts, so that `--help` can list the commands without importing any of them.
"""

import inspect
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand

from kinestream.errors import KinestreamError


class Command(NamedTuple):
    module: str  # Its name within the `kinestream` package.
    function: str
    help: str

    def load(self) -> Callable[..., None]:
        return expand_flag_groups(getattr(import_module(f"kinestream.{self.module}"), self.function))


GROUP_HELP = {
    "": "Teach it a movement from a few examples, and it recognizes that movement in live streams. "
    "Every flag is also an environment variable: --y-down is KINESTREAM_Y_DOWN.",
    "stream": "Settings for live streams.",
    "library": "Manage what was taught.",
}
COMMANDS = {
    "demo": Command(
        "demo.run",
        "demo",
        "Show it all at work. Teaches drawn samples, streams others through every service, prints the events.",
    ),
    "teach": Command(
        "cli.teach",
        "teach",
        "Store recordings, or what a live stream just did, as examples. If one cannot be taught, none is.",
    ),
    "recognize": Command(
        "cli.recognize",
        "recognize",
        "Print the events in uncut recordings or a photograph. A `stream` column splits a table into streams.",
    ),
    "inspect": Command(
        "cli.inspect", "inspect", "Show how a file is read: its columns, streams, labels, rate and lost points."
    ),
    "label": Command(
        "cli.label", "label", "Label each step of a path. S is a start; then U, L, R, D, or N for no move."
    ),
    "evaluate": Command("cli.evaluate", "evaluate", "Score the library on labelled recordings that it was not taught."),
    "fact": Command("cli.facts", "fact", "Say what an object looks like, and what is done with it."),
    "recall": Command(
        "cli.facts", "recall", "Print what goes with the cues, best first. Nothing is printed if they are unknown."
    ),
    "up": Command(
        "cli.up",
        "up",
        "Run every service and the console. With no broker they share this process; `--broker local` starts Kafka.",
    ),
    "run": Command("cli.run", "run", "Run one service on Kafka. Replicas share its partitions."),
    "broker": Command(
        "cli.up",
        "broker",
        "Run only a local Apache Kafka. It listens on loopback, and its topics are in the data folder.",
    ),
    "publish": Command(
        "cli.publish",
        "publish",
        "Send a recording to a running system, as its sensor would have; or a camera, until Ctrl-C.",
    ),
    "tail": Command("cli.streams", "tail", "Print a topic's records as they arrive. A repeated event is printed once."),
    "bridge": Command("cli.bridge", "bridge", "Feed the trajectories topic from a topic that you already have."),
    "stream set": Command(
        "cli.streams",
        "set_",
        "Say how to read the streams whose ids match. Where patterns overlap, the more specific wins.",
    ),
    "stream unset": Command("cli.streams", "unset", "Remove a pattern's settings."),
    "library list": Command("cli.library", "list_", "Show every example, fact and setting."),
    "library set": Command("cli.review", "set_", "Say what counts as a gesture's label, and when it fires."),
    "library unset": Command(
        "cli.review",
        "unset",
        "Give a label's settings their defaults again: those that the flags name, or else all of them.",
    ),
    "library check": Command(
        "cli.review",
        "check",
        "Find examples that stand apart, labels that will be confused, and labels that fire on `none`.",
    ),
    "library forget": Command("cli.library", "forget", "Remove a label's examples, or one example."),
    "library export": Command("cli.library", "export", "Write the whole library to one JSON file."),
    "library import": Command(
        "cli.library", "import_", "Add everything in an exported file, or nothing if any of it is wrong."
    ),
}


def main() -> None:
    # Our matrices and pictures are small. More threads would only spin, on cores that the other services need.
    # The libraries read these variables on import, so they are set before a command is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    try:
        make_app(sys.argv[1:])(prog_name="kinestream")
    except KinestreamError as error:
        sys.exit(f"kinestream: {error}")
    except OSError as error:
        sys.exit(f"kinestream: {f'{error.filename}: {error.strerror}' if error.filename else error}")
    except KeyboardInterrupt:  # Typer does the same, but only once the command has been imported.
        sys.exit(128 + signal.SIGINT)


def make_app(arguments: Sequence[str] | None = None) -> typer.Typer:
    """Loads the command that these arguments name, and only lists the others. With no arguments, it loads them all."""
    # A group has no flag that takes a value, so the first words that are not flags are the command's name.
    words = [argument for argument in arguments or () if not argument.startswith("-")]
    groups = {
        name: typer.Typer(
            help=text, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False
        )
        for name, text in GROUP_HELP.items()
    }
    for full_name, command in COMMANDS.items():
        group, _, name = full_name.rpartition(" ")
        is_needed = arguments is None or full_name.split() in (words[:1], words[:2])
        groups[group].command(name, cls=BarePlotCommand, help=command.help)(command.load() if is_needed else _unloaded)
    app = groups.pop("")
    for name, subcommands in groups.items():
        app.add_typer(subcommands, name=name)
    return app


def _unloaded() -> None:
    raise AssertionError("this command was not among the arguments that make_app was given")


class BarePlotCommand(TyperCommand):
    """Reads a `--plot` with no value as `--plot=.`, since Typer has no flag whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], "--"], strict=False)
        completed = ["--plot=." if arg == "--plot" and following.startswith("--") else arg for arg, following in pairs]
        return super().parse_args(ctx, completed)


def expand_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets commands share flags. Typer sees each field of a dataclass parameter; the command gets the dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def expanded(**values: Any) -> None:
        gathered = {name: groups[name](**{field: values.pop(field) for field in members[name]}) for name in groups}
        command(**values, **gathered)

    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [p for fields in members.values() for p in fields.values()]
    vars(expanded)["__signature__"] = inspect.Signature(flat)
    expanded.__annotations__ = {p.name: p.annotation for p in flat}
    return expanded
