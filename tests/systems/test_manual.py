"""The manual's examples that need a running system. It knows the README's shapes already."""

import asyncio
import json
import subprocess

import pytest
from PIL import Image

from kinestream.library.library import Change
from tests.support.commands import PATIENCE_S
from tests.support.footage import action_engine, film, lend_model, write_video
from tests.support.manual import (
    EXAMPLES,
    README,
    ROOT,
    blocks,
    check_output,
    follow,
    line_with,
    script,
    shell_lines,
    words,
)
from tests.support.subscribers import event_source

INDEX = EXAMPLES / "README.md"


@pytest.fixture
def place(kafka, broker, tmp_path, monkeypatch):
    """The flags that lead to the system, from a folder like the project's."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (tmp_path / "samples").mkdir()
    monkeypatch.chdir(tmp_path)
    return "--broker", broker, "--prefix", "suite"


def test_the_readme_s_publish_and_tail(place):
    follow(line_with(README, "kinestream publish"), "--fast", *place)
    assert len(follow(line_with(README, "kinestream tail"), *place).splitlines()) == 3


def test_the_lamp_obeys_and_says_why_it_cannot(place, tmp_path):
    assert len(follow(line_with(INDEX, "lamp.py"), *place).splitlines()) == 3
    (tmp_path / "ms.csv").write_text("t,x,y\n1700000000000,0,0\n")
    assert "--time-unit" in script(EXAMPLES / "lamp.py", "ms.csv", *place).stderr


async def test_the_camera_reports_actions(kafka, place):
    lend_model(kafka.data, "suite")
    await kafka.bus.apply((await kafka.bus.library()).plan_add(action_engine().library.clips.values()))
    await kafka.caught_up()
    write_video("samples/hall.mp4", film(["kick", "sit"]))
    printed = await asyncio.to_thread(follow, line_with(INDEX, "camera.py"), "--stream", "lobby", *place)
    await kafka.bus.apply(Change(remove=tuple(action_engine().library.entries)))
    assert [line.split()[:2] for line in printed.splitlines()] == [["lobby:", "kick"], ["lobby:", "sit"]]


def test_the_client_s_example(place, broker, tmp_path):
    (code,) = [code for code in blocks(ROOT / "docs/python.md", "python") if "Client" in code]
    (tmp_path / "wand.py").write_text(code.replace('"127.0.0.1:9092"', f'"{broker}", "suite"'))
    assert script("wand.py").stdout.split()[::2] == ["star", "circle", "zigzag"]


async def test_the_requests_by_curl(blank, tmp_path):
    (tmp_path / "samples").mkdir()
    Image.new("RGB", (32, 32)).save(tmp_path / "samples/cup.jpg")
    lines = shell_lines(ROOT / "docs/http.md")
    *requests, listening = (words(line.replace("localhost:8080", blank.url)) for line in lines)
    for line, request in zip(lines[:-1], requests, strict=True):
        command = [*request, "--silent", "--fail-with-body", "--noproxy", "*"]
        done = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True, timeout=PATIENCE_S)
        assert done.returncode == 0, done.stdout
        check_output(line, done.stdout.decode())
    assert [example["label"] for example in await blank.call("GET", "examples")] == ["corner"]

    await blank.caught_up()
    async with asyncio.timeout(PATIENCE_S), event_source(blank.http, listening[-1].partition("?")[2]) as events:
        for request in requests[:2]:  # the same corner again
            await blank.client.publish("tag-7", json.loads(request[-1]), end=request is requests[1])
        check_output(lines[-1], json.dumps((await events.take(1))[0], separators=(",", ":")))
