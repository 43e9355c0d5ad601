"""The manual's examples that need no running system. The others are in systems/test_manual.py."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from textwrap import dedent

import pytest
from typer.main import get_command

from kinestream.cli.main import make_app
from kinestream_schemas import Movements, Points
from tests.support.manual import (
    EXAMPLES,
    PAGES,
    README,
    ROOT,
    blocks,
    check_output,
    follow,
    line_with,
    shell_lines,
    words,
)

ARCHITECTURE = ROOT / "docs/architecture.md"
PYTHON = [code for page in PAGES if page != ARCHITECTURE for code in blocks(page, "python") if "Client" not in code]
COUNT_TWO_EVENTS = """
import asyncio, pathlib
from kinestream.registry import all_topics
from kinestream.runtime.embedded import Embedded
from tests.support.subscribers import made_up

async def main():
    system = Embedded(pathlib.Path("data"), services=["counter"])
    async with system.serving():
        listener = await system.listen(all_topics()["tallies"])
        await system.send([made_up("star"), made_up("circle")])
        print([(await listener.receive()).record.value for _ in range(2)][-1].decode())

asyncio.run(main())
"""
FOLLOWED = [README, *(ROOT / f"docs/{name}.md" for name in ("teaching", "video", "objects", "files"))]
NEEDS_A_SYSTEM = re.compile(r"kinestream (up|publish|tail|teach .*--stream)")


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A folder with the examples and the samples, and one for the model that two pages would each fit."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "examples").symlink_to(EXAMPLES)
    (folder / "models").mkdir()
    with chdir(folder):
        drawn = follow(line_with(README, "draw_samples.py"))
    for page in PAGES:
        for line in shell_lines(page):
            if "draw_samples.py" in line:
                check_output(line, drawn)
    return folder


@pytest.mark.parametrize("code", PYTHON, ids=range(len(PYTHON)))
def test_python_examples(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {})


@pytest.mark.xdist_group("manual")
@pytest.mark.parametrize("page", FOLLOWED, ids=name_of)
def test_a_page_s_commands_in_order(page, checkout, data, monkeypatch):
    monkeypatch.chdir(checkout)
    monkeypatch.setenv("KINESTREAM_SALIENCY", "contrast")  # the network takes seconds to load, in each command
    data.mkdir()
    (data / "models").symlink_to(checkout / "models")
    lines = [line for line in shell_lines(page) if line.startswith("kinestream") and not NEEDS_A_SYSTEM.match(line)]
    assert lines
    for line in lines:
        follow(line)


@pytest.mark.parametrize("comment", ["", "# lists nothing", "# prints", "# prints "])
def test_a_command_that_promises_no_output_cannot_be_followed(comment):
    with pytest.raises(AssertionError, match="so that its output is checked"):
        follow(f"kinestream library list {comment}")


@pytest.mark.parametrize("output", ["", "Added 1", "Added 12 star", "Added 1 start", "star Added 1"])
def test_a_promise_is_kept_only_by_whole_words_in_order(output):
    line = "kinestream teach   # a remark, which prints Added 1, star"
    check_output(line, "Added  1 in a folder\nstar")
    with pytest.raises(AssertionError):
        check_output(line, output)


def test_the_readme_lists_every_page():
    assert {name_of(page) for page in PAGES[1:]} <= set(re.findall(r"^\| \[.*?]\((.*?)\)", README.read_text(), re.M))


def test_every_command_on_every_page_has_its_flags():
    app = get_command(make_app())
    lines = [line for page in PAGES for line in shell_lines(page)]
    typed = [found[1] for line in lines if (found := re.search(r"(?:^|\| )kinestream ([^|>&]*)", line))]
    assert len(typed) > 30
    for arguments in map(words, typed):
        command = app
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        known = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in arguments if word.startswith("--")} <= known | {"--help"}


def test_a_service_is_added_by_following_the_architecture_page(tmp_path):
    topics, stage, line = (dedent(code).strip() for code in blocks(ARCHITECTURE, "python"))
    package = shutil.copytree(ROOT / "services/kinestream", tmp_path / "kinestream", ignore=lambda *_: ["__pycache__"])
    (folder := package / "stages/counter").mkdir()
    (folder / "__init__.py").touch()
    (folder / "topics.py").write_text(topics)
    (folder / "stage.py").write_text(f"from kinestream.stages.counter.topics import Tally\n{stage}")
    registry = package / "registry.py"
    registry.write_text(registry.read_text().replace('Service("labeler"', f'{line}, Service("labeler"'))

    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    printed = subprocess.check_output(
        [sys.executable, "-c", COUNT_TWO_EVENTS], cwd=tmp_path, env=environment, text=True
    )
    assert printed == '{"stream":"robot","events":2}\n'


def test_the_messages_that_are_shown_are_valid():
    points, movements, _ = blocks(ROOT / "docs/topics.md", "json")
    assert [len(Points.model_validate_json(line).x) for line in points.splitlines()] == [1, 2, 0]
    assert Movements.model_validate_json(movements).start == (4, 4)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
