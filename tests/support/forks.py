"""Runs a command in a fork of a process that has its imports done, which saves a second or two each time."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kinestream.cli.main import COMMANDS, main
from kinestream.registry import SERVICES

PRELOADED = (  # The commands, and the slow modules that they import only when needed.
    "cli.main",
    *(command.module for command in COMMANDS.values()),
    "cli.plots",
    "stages.detector.dinov2",
    "runtime.kafka.service",
)

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [*(service.module for service in SERVICES.values()), *(f"kinestream.{name}" for name in PRELOADED)]
)


class Forked:
    """As much of a Popen as the tests need. `prelude` is Python to run first. `outputs` are files, to append to."""

    def __init__(self, arguments, outputs=(), prelude="", cwd=None):
        context = dict(os.environ), cwd or Path.cwd(), outputs
        self._process = _forks.Process(target=_main, args=(list(map(str, arguments)), prelude, *context))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()


def run_forked(arguments, timeout, cwd=None, prelude=""):
    with TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("out", "err")]
        process = Forked(arguments, outputs, prelude, cwd)
        process.wait(timeout)
        process.kill()
        return subprocess.CompletedProcess(arguments, process.poll(), *(file.read_text() for file in outputs))


def _main(arguments, prelude, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    exec(prelude, {})
    sys.argv[1:] = arguments
    main()
