import json
import os
import subprocess
import sys
import time
from datetime import datetime

SERVICE = """
import logging
from kinestream.cli.logs import start_logging
start_logging("labeler")
for number in range(3):
    logging.getLogger("kinestream").warning('two\\n"lines" %d', number)
logging.getLogger("uvicorn.error").info("WebSocket /v1/ws?token=secret")
1 / 0
"""


def test_a_service_logs_json_lines_and_so_does_its_crash():
    done = subprocess.run(
        [sys.executable, "-c", SERVICE], capture_output=True, text=True, env=os.environ | {"TZ": "X-9"}
    )
    warning, crash = map(json.loads, done.stderr.splitlines())
    assert abs(datetime.fromisoformat(warning.pop("time")).timestamp() - time.time()) < 600
    assert warning == {"level": "warning", "service": "labeler", "message": 'two\n"lines" 0'}
    assert (done.returncode, crash["level"]) == (1, "critical")
    assert crash["exception"].endswith("ZeroDivisionError: division by zero")


def test_a_terminal_gets_plain_lines():
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as errors:
        subprocess.run([sys.executable, "-c", SERVICE], stderr=errors)
        assert shown.readline().endswith(b" WARNING two\r\n")
