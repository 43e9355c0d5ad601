"""Runs `kinestream` commands as a user would, and waits on running systems."""

import asyncio
import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager, nullcontext

from prometheus_client.parser import text_string_to_metric_families

from tests.support.forks import run_forked

PATIENCE_S = 90  # Only a failing test waits this long.


def command(*arguments):
    return [sys.executable, "-m", "kinestream", *map(str, arguments)]


def run(*arguments, **options):
    """Runs a command in a fork, which is quick, unless it is given an environment or input."""
    if options.keys() <= {"cwd"}:
        return run_forked(arguments, 2 * PATIENCE_S, **options)
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=2 * PATIENCE_S, **options)


def results(*arguments, **options):
    """The JSON lines of a command that must succeed."""
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def complaint(*arguments, **options):
    """The one line of a command that must fail."""
    done = run(*arguments, **options)
    assert done.returncode == 1, done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("kinestream: ")
    return line


@contextmanager
def started(*arguments, log=None):
    with (
        log.open("w") if log else nullcontext() as errors,
        subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


async def get(url):
    """Status and body; 0 if nothing listens."""

    def fetch():
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return 0, ""

    return await asyncio.to_thread(fetch)


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not await condition():
            await asyncio.sleep(0.05)


async def serving(url, version):
    """Waits until every service at the address is ready, with this library."""

    async def ready():
        status, body = await get(f"{url}/readyz")
        return status == 200 and all(service["library"] == version for service in json.loads(body).values())

    await until(ready)


async def metric(url, name, service):
    families = text_string_to_metric_families((await get(f"{url}/metrics"))[1])
    samples = [sample for family in families for sample in family.samples]
    return next((s.value for s in samples if s.name == name and s.labels["service"] == service), None)


async def take(events, count):
    async with asyncio.timeout(PATIENCE_S):
        return [await anext(events) for _ in range(count)]


async def receive(listener, count, key=None):
    """The next records, or the next with this key."""
    records = []
    async with asyncio.timeout(PATIENCE_S):
        while len(records) < count:
            record, is_history = await listener.receive()
            if not is_history and key in (None, record.key):
                records.append(record)
    return records
