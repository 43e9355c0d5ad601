"""A service's health check under Compose. It passes while the service is ready.

Docker restarts a container that exits, but not one that is unhealthy. So this also ends a service that has stalled.
"""

import os
import signal
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

PID = Path("/tmp/service.pid")  # The entry point writes it.
LAST_HEALTHY = Path("/tmp/service.well")  # It is touched whenever the service is found healthy.
MAX_UNHEALTHY_S = 60.0  # A service that has been unhealthy for this long is killed.
TIMEOUT_S = 4.0  # A page that takes longer has failed.


def passes(page: str) -> bool:
    connection = HTTPConnection("127.0.0.1", int(os.environ["KINESTREAM_PORT"]), timeout=TIMEOUT_S)
    try:
        connection.request("GET", f"/{page}")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def check() -> bool:
    """A start may take long, so a stall counts only once the service has been healthy."""
    if passes("healthz"):
        LAST_HEALTHY.touch()
        return passes("readyz")
    if LAST_HEALTHY.exists() and time.time() - LAST_HEALTHY.stat().st_mtime > MAX_UNHEALTHY_S:
        os.kill(int(PID.read_text()), signal.SIGKILL)
    return False


if __name__ == "__main__":
    raise SystemExit(not check())
