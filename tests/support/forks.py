"""Runs a command in a fork of a process that has its imports done, which saves a second or two each time."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kinestream.runtime.services import SERVICES

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        *(stage.partition(":")[0] for stage in SERVICES.values()),
        *(f"kinestream.{name}" for name in ("cli.main", "cli.tour", "files.media", "detector.dinov2")),
    ]
)


def run_forked(arguments, timeout, cwd=None):
    with TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("out", "err")]
        process = _forks.Process(target=_main, args=(arguments, dict(os.environ), cwd or Path.cwd(), outputs))
        process.start()
        process.join(timeout)
        process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(file.read_text() for file in outputs))


def _main(arguments, environment, cwd, outputs):
    from kinestream.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    main()
