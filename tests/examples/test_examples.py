"""The examples that need no running system. The others are in systems/test_manual.py."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from kinestream import read_trajectories
from tests.support.drawings import GRID_LABELS, heard, performance, write_csv
from tests.support.manual import EXAMPLES, follow, line_with, script

INDEX = EXAMPLES / "README.md"


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


def test_two_hands_keep_their_streams_though_their_sides_flicker(engine, tmp_path):
    (tmp_path / "hands.jsonl").write_text(printed := script(EXAMPLES / "two_hands.py").stdout)
    assert json.loads(printed.splitlines()[0]) == {"stream": "left-hand", "t": 0, "x": None, "y": None}
    left, right = read_trajectories("hands.jsonl")
    assert heard(engine, left) == heard(engine, right) == ["star", "circle", "zigzag"]
    assert (right.stream, np.nanmin(right.x) > np.nanmax(left.x)) == ("right-hand", True)


def test_a_forklift_s_u_turns_fire_and_its_corners_do_not():
    assert len(follow(line_with(INDEX, "u_turns.py")).splitlines()) == 2


def test_u_turns_in_a_log_of_several_tags(tmp_path):
    ways = {"turning": [(0, 0), (0, -9), (-1.5, -10), (-3, -9), (-3, 0)], "passing": [(0, 0), (9, 0), (9, 9)]}
    rows = [((tag,), performance([tag], ways)) for tag in ways]
    log = write_csv(tmp_path / "tags.csv", [(tag, path.replace(t=8 * path.t)) for tag, path in rows], "stream,t,x,y")
    assert re.findall(r"(\w+): u-turn", script(EXAMPLES / "u_turns.py", log).stdout) == ["turning"]


def test_the_three_methods_are_run_and_drawn():
    printed = follow(line_with(INDEX, "three_methods.py"))
    assert " ".join(GRID_LABELS[1:]) in printed
    assert "forward, 0 neurons are wrong; backward, 0." in printed
    other_side, other_action = map(float, re.findall(r"correlate by (.*)", printed))
    assert other_side > 0.9 > 0.6 > other_action
    assert all(len(Image.open(f"{name}.png").getcolors(100_000)) > 50 for name in ("secos", "bam", "recurrence"))
