"""`demo`: the whole product, on drawn samples, in a scratch library."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from kinestream.cli.flags import Port, flag


def demo(
    broker: Annotated[str | None, flag("--broker", "local, or HOST:PORT. [default: none]", metavar="BROKER")] = None,
    data: Annotated[
        Path | None, flag("--data", "Where to make its scratch folder. No library is touched.", metavar="DIR")
    ] = None,
    serve: Annotated[bool, flag("--serve", "Stay up afterward, with the console, on loopback.")] = False,
    port: Port = 8080,
) -> None:
    """Show it all at work. Teaches drawn samples, streams others through every service, prints the events."""
    from kinestream.cli.loop import run_async
    from kinestream.demo.run import tour

    with TemporaryDirectory(prefix="kinestream-demo-", dir=data if data and data.is_dir() else None) as scratch:
        run_async(
            tour(Path(scratch), None if broker == "none" else broker, port if serve else None), until_stopped=serve
        )
