import re
import shlex
from pathlib import Path

import pytest

from tests.support.commands import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


EXAMPLES = [code for page in PAGES for code in blocks(page, "python") if "Client" not in code]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {})


def test_the_readme_s_commands_on_files():
    (block,) = [block for block in blocks(ROOT / "README.md", "sh") if "kinestream teach examples" in block]
    outputs = [run(*shlex.split(line, comments=True)[1:], cwd=ROOT, check=True).stdout for line in block.splitlines()]
    assert re.findall(r'"label":"(\w+)"', outputs[1]) == ["star", "circle", "zigzag"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
