"""Judging and tuning a library, through the commands."""

import pytest
from PIL import Image

from kinestream import KinestreamError
from kinestream.files.annotations import read_annotations
from kinestream.paths.samples import SHAPES
from tests.support.commands import complaint, results, run
from tests.support.drawings import performance, rng, stroke, taught, write_csv
from tests.support.footage import write_video
from tests.support.props import waved


def test_cut_recordings_and_clips(data, tmp_path):
    taught(SHAPES, data)
    rows = [
        ("star", SHAPES["star"]),
        ("check", SHAPES["circle"]),
        ("check", -SHAPES["check"]),
        ("None", -SHAPES["star"]),
    ]
    rows = [((f"r{number}", label), stroke(corners, rng(number))) for number, (label, corners) in enumerate(rows)]
    (tmp_path / "zigzag").mkdir()
    files = write_csv(tmp_path / "cut.csv", rows, "recording,label,t,x,y"), tmp_path / "zigzag" / "one.mp4"
    write_video(files[1], waved(SHAPES["zigzag"]))
    wrong, rejected, total = results("evaluate", *files, "--plot", tmp_path)
    assert [(row["mistake"], row["recording"]) for row in (wrong, rejected)] == [("wrong", "r1"), ("rejected", "r2")]
    assert (wrong["best"], total["recordings"], total["accuracy"]) == ("circle", 5, 0.6)
    assert Image.open(tmp_path / "confusions.png").width > 400


def test_uncut_recordings_before_and_after_a_setting(data, tmp_path):
    taught(SHAPES, data)
    path = performance(["star", "mirrored", "circle"], SHAPES | {"mirrored": SHAPES["check"] * [-1, 1]})
    hand, truth = write_csv(tmp_path / "hand.csv", [((), path)], "t,x,y"), tmp_path / "truth.csv"
    truth.write_text("Label;Start (s);End (s)\nstar;1,0;2,2\ncheck;3,2;4,4\n")
    missed, false, total = results("evaluate", hand, "--truth", truth)
    assert [(row["mistake"], row["label"]) for row in (missed, false)] == [("missed", "check"), ("false", "circle")]
    assert (total["f1"], total["false_an_hour"]) == (0.5, pytest.approx(3600 / path.t[-1]))
    results("library", "set", "check", "--any-mirror")
    assert results("evaluate", hand, "--truth", truth)[-1]["missed"] == 0
    truth.write_text("stream,label,start,end\nfoot,star,1,2\n")
    assert "names the stream 'foot'" in complaint("evaluate", hand, "--truth", truth)


def test_teaching_talks_back(data, tmp_path):
    taught(SHAPES, data)
    wrong = write_csv(tmp_path / "wrong.csv", [((), stroke(-SHAPES["zigzag"], rng()))], "t,x,y")
    assert "'wrong.csv' is unlike the others of 'star'" in run("teach", "--label", "star", wrong).stderr
    assert [finding["kind"] for finding in results("library", "check")] == ["unlike"]


@pytest.mark.parametrize("text", ["label,start,end\nstar,2,1", "label,start,end\n,1,2", "label,start,end\nstar,,2"])
def test_an_annotation_that_makes_no_sense_is_refused_with_its_line(tmp_path, text):
    (tmp_path / "truth.csv").write_text(text)
    with pytest.raises(KinestreamError, match="line 2"):
        read_annotations(tmp_path / "truth.csv")
