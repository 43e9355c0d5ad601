import asyncio
import os
import signal
import sys

import pytest

from kinestream.launcher import supervisor
from kinestream.launcher.supervisor import Supervisor
from kinestream.monitoring import status
from tests.support.commands import until

# Its library's version is its process id, and SIGUSR1 makes it unhealthy.
SERVICE = """
import http.server, json, os, signal, sys
state = {"healthy": True, "ready": True, "library": str(os.getpid())}
signal.signal(signal.SIGUSR1, lambda *_: state.update(healthy=False))
class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps({"mock": state}).encode())
        if self.path == "/healthz":
            open(sys.argv[2], "w").close()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Pages).serve_forever()
"""


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGUSR1], ids=["dies", "hangs", "stalls"])
async def test_a_service_that_fails_is_started_again_and_none_is_left_behind(monkeypatch, tmp_path, fault):
    for name, value in {
        "PROBE_INTERVAL_S": 0.05,
        "RESTART_DELAY_S": 0,
        "PROBE_TIMEOUT": supervisor.aiohttp.ClientTimeout(1),
    }.items():
        monkeypatch.setattr(supervisor, name, value)
    monkeypatch.setattr(status, "STALL_S", 0.5)
    watched, pids = tmp_path / "watched", []
    services = Supervisor(lambda _, port: [sys.executable, "-c", SERVICE, str(port), str(watched)], services=["mock"])

    async def is_new():
        pid = (await services.statuses())["mock"].library
        return pid and int(pid) not in pids and not pids.append(int(pid))

    async with services.serving():
        await until(is_new)
        await until(lambda: asyncio.to_thread(watched.exists))
        os.kill(pids[0], fault)
        await until(is_new)
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
