"""A service's health check under Compose. It passes while the service is ready.

Docker restarts a container that exits, but not one that is unhealthy. So this also ends a service that has stalled.
"""

import os
import signal
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

PID, LAST_WELL = Path("/tmp/service.pid"), Path("/tmp/service.well")
PATIENCE_S = 60.0
TIMEOUT_S = 4.0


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
    """A start may take long, so a stall counts only once the service has been well."""
    if passes("healthz"):
        LAST_WELL.touch()
        return passes("readyz")
    if LAST_WELL.exists() and time.time() - LAST_WELL.stat().st_mtime > PATIENCE_S:
        os.kill(int(PID.read_text()), signal.SIGKILL)
    return False


if __name__ == "__main__":
    raise SystemExit(not check())
