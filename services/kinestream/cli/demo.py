"""`demo`: the whole product, on drawn samples, in a scratch library."""

from typing import Annotated

from kinestream.cli.flags import flag


def demo(
    broker: Annotated[str | None, flag("--broker", "local, or HOST:PORT. [default: none]", metavar="BROKER")] = None,
) -> None:
    """Teach drawn gestures, stream others through every service, and print the events."""
    from kinestream.cli.loop import run_async
    from kinestream.cli.tour import tour

    run_async(tour(None if broker == "none" else broker))
