"""The scripts in the image."""

import os
import re
import runpy
import signal
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from deploy.check.files import DEPLOY, instructions
from deploy.image import health


@pytest.fixture
def pages(monkeypatch):
    statuses = {"/healthz": 503, "/readyz": 503}

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(statuses[self.path])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Pages) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("KINESTREAM_PORT", str(server.server_port))
        yield statuses
        server.shutdown()


def test_the_health_check_ends_only_a_service_that_was_well_and_has_long_stalled(pages, tmp_path, monkeypatch):
    killed = []
    monkeypatch.setattr(os, "kill", lambda *arguments: killed.append(arguments))
    monkeypatch.setattr(health, "PID", tmp_path / "pid")
    monkeypatch.setattr(health, "LAST_HEALTHY", tmp_path / "well")
    health.PID.write_text("7\n")
    for healthz, readyz in ((503, 503), (200, 503), (200, 200), (503, 200)):
        pages.update({"/healthz": healthz, "/readyz": readyz})
        assert (health.check(), killed) == (healthz == readyz == 200, [])
    os.utime(health.LAST_HEALTHY, (0, 0))
    assert (health.check(), killed) == (False, [(7, signal.SIGKILL)])


def test_secrets_are_random_made_once_and_not_printed(tmp_path):
    files = [tmp_path / "token", tmp_path / "password"]
    files[1].touch()

    def made():
        printed = subprocess.check_output([sys.executable, DEPLOY / "image/make_secrets.py", *files], text=True)
        return printed, [file.read_text().strip() for file in files]

    printed, (token, password) = made()
    assert (len(token), len(password), token != password, token in printed) == (48, 48, True, False)
    assert made() == ("", [token, password])


def test_what_the_dockerfile_imports_is_there():
    steps = " ".join(rest for verb, rest in instructions() if verb == "RUN")
    imports = re.findall(r"from kinestream\S* import [^;]+", steps)
    assert len(imports) == 2
    exec("\n".join(imports), {})


def test_what_the_feed_imports_is_there():
    assert callable(runpy.run_path(str(DEPLOY / "image/feed.py"))["feed"])
