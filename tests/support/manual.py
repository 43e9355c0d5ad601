"""The manual's pages, and a way to run what they show."""

import re
import shlex
from pathlib import Path

from tests.support.commands import PATIENCE_S, run
from tests.support.forks import run_forked

ROOT = Path(__file__).parents[2]
README, EXAMPLES = ROOT / "README.md", ROOT / "examples"
PAGES = [README, EXAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def shell_lines(page):
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines() if line]


def line_with(page, text):
    (line,) = [line for line in shell_lines(page) if text in line]
    return line


def words(line):
    """As a shell gives them to the program."""
    typed = shlex.split(line, comments=True)
    return [str(name) for word in typed for name in sorted(Path().glob(word) if "/*" in word else ()) or [word]]


def script(*arguments):
    """Runs a Python file in a fork, which has the imports done."""
    argv = list(map(str, arguments))
    prelude = f"import runpy, sys; sys.argv = {argv}; runpy.run_path(sys.argv[0], run_name='__main__'); sys.exit()"
    return run_forked(argv, PATIENCE_S, prelude=prelude)


def follow(line, *flags):
    """Runs a line of the manual, which must succeed, and print in order what its comment says that it `prints`."""
    program, *arguments = *words(line), *flags
    done = {"python": script, "kinestream": run}[program](*arguments)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    promised = line.partition("#")[2].partition("prints ")[2].split(", ")
    # An event also names its runner-up, which keeps no promise.
    shown = re.sub(r'"runner_up":"\w+"', "", done.stdout)
    assert re.search(".*".join(map(re.escape, promised)), shown, re.DOTALL), f"{line}\n{done.stdout}"
    return done.stdout
