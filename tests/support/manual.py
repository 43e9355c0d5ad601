"""The manual's pages, and a way to run what they show."""

import re
import shlex
from pathlib import Path

from tests.support.commands import PATIENCE_S
from tests.support.forks import run_forked

ROOT = Path(__file__).parents[2]
README, EXAMPLES = ROOT / "README.md", ROOT / "examples"
PAGES = [README, EXAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The manual shows what a reader sees on a terminal. To anything else, commands print JSON.
ON_A_TERMINAL = "import sys; sys.stdout.isatty = lambda: True"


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


def kinestream(*arguments):
    return run_forked(arguments, 2 * PATIENCE_S, prelude=ON_A_TERMINAL)


def promises(line):
    """The phrases after `prints` in the line's comment, which commas separate. A line must have at least one."""
    promised = re.search(r"\s#.*?\bprints (\S.*)", line)
    assert promised, f"add `# prints ...` to this line of the manual, so that its output is checked:\n{line}"
    return promised[1].split(", ")


def check_output(line, output):
    """The output must have each promised phrase, in order and as whole words. Spaces may be of any width."""
    phrases = (r"\s+".join(map(re.escape, phrase.split())) for phrase in promises(line))
    pattern = ".*".join(rf"(?<!\w){phrase}(?!\w)" for phrase in phrases)
    assert re.search(pattern, output, re.DOTALL), f"{line}\n{output}"


def follow(line, *flags):
    """Runs a line of the manual, which must succeed and print what its comment promises."""
    program, *arguments = *words(line), *flags
    done = {"python": script, "kinestream": kinestream}[program](*arguments)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    check_output(line, done.stdout)
    return done.stdout
