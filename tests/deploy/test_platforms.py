"""What `make` installs, or refuses to, on each kind of machine."""

import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from deploy.check.files import ROOT

LAST_FOR_INTEL_MACS = {
    "llvmlite": "0.45.1",
    "numba": "0.62.1",
    "onnxruntime": "1.23.2",
    "opencv-python-headless": "5.0.0.93",
}


def applying(lines, system, machine):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    platform = {"sys_platform": system, "platform_machine": machine}
    return [r for r in requirements if not r.marker or r.marker.evaluate(platform)]


@pytest.mark.parametrize("platform", [("darwin", "x86_64"), ("darwin", "arm64"), ("linux", "x86_64")])
def test_each_platform_has_one_pin_for_a_package_and_an_intel_mac_has_those_with_wheels(platform):
    pins = applying((ROOT / "constraints.txt").read_text().splitlines(), *platform)
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    assert {versions[name] == last for name, last in LAST_FOR_INTEL_MACS.items()} == {platform == ("darwin", "x86_64")}
    dependencies = applying(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], *platform)
    assert all(versions[needed.name] in needed.specifier for needed in dependencies if needed.name in versions)


@pytest.mark.parametrize(
    ("system", "release", "machine", "python", "is_refused"),
    [
        ("Darwin", "23.1.0", "x86_64", (3, 13), False),
        ("Darwin", "23.1.0", "x86_64", (3, 14), True),
        ("Darwin", "22.6.0", "x86_64", (3, 13), True),
        ("Darwin", "23.1.0", "arm64", (3, 14), False),
        ("Linux", "6.1.0", "x86_64", (3, 14), False),
    ],
)
def test_make_refuses_an_intel_mac_that_has_no_wheels(system, release, machine, python, is_refused):
    checks = re.findall(r"@\$\(PYTHON\) -c '(.*)'", (ROOT / "Makefile").read_text())
    uname = system, "", release, "", machine
    pretence = f"import os, sys; sys.version_info = {python}; os.uname = lambda: os.uname_result({uname})"
    done = subprocess.run([sys.executable, "-S", "-c", "\n".join([pretence, *checks])], capture_output=True, text=True)
    assert (done.returncode, "An Intel Mac needs" in done.stderr) == (is_refused, is_refused)
