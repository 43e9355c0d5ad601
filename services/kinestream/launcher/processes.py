"""Child processes that stop in order, and do not outlive their parent."""

import asyncio
import ctypes
import signal
import socket
import sys
from asyncio.subprocess import DEVNULL, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from kinestream.addresses import LOOPBACK

STOP_TIMEOUT_S = 30.0  # How long a child has to stop cleanly before it is killed.
PR_SET_PDEATHSIG = 1  # Asks Linux to signal a process when its parent dies.


def free_port(preferred: int = 0) -> int:
    """The preferred port if it is free on loopback, or else any that is."""
    for port in (preferred, 0):
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise OSError("no port is free on loopback")


@asynccontextmanager
async def child(command: Sequence[str], **options: Any) -> AsyncIterator[Process]:
    """The child has its own session, so Ctrl-C reaches only the parent, which stops services before Kafka."""
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))
    process = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, start_new_session=True, **options)
    try:
        yield process
    finally:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), STOP_TIMEOUT_S)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
