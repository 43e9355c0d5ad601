"""Runs a command's coroutine on uvloop, and turns signals into a clean shutdown."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

from kinestream.cli.logs import start_logging

Result = TypeVar("Result")


def run_async(work: Coroutine[Any, Any, Result], until_stopped: bool = False, service: str | None = None) -> Result:
    """A signal cancels the work, so that it can clean up. That counts as success if it was to run `until_stopped`.

    A long-running process gives its `service` name, for its logs.
    """
    start_logging(service)
    signals: list[int] = []

    async def guarded() -> Result:
        task = asyncio.ensure_future(work)

        def stop(number: int) -> None:
            if not signals or number == signal.SIGINT:  # Only a second Ctrl-C cuts the clean-up short.
                task.cancel()
            signals.append(number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # This keeps nohup working.
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        return await task

    try:
        return uvloop.run(guarded())
    except asyncio.CancelledError:
        if not signals:
            raise
        raise SystemExit(0 if until_stopped else 128 + signals[0]) from None
