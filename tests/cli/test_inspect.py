"""`inspect`, and what `recognize` says when it finds nothing."""

from tests.support.commands import results, run


def test_a_table_is_summarized_by_label(tmp_path):
    (file := tmp_path / "two.csv").write_text("t,x,y,label\n0,0,0,a\n0.1,,,a\n0.2,1,1,a\n5,0,0,b\n5.05,1,1,b\n")
    found = results("inspect", file, "--data", tmp_path, "--broker", "none")
    measured = [(each["label"], each["duration_s"], each["rate_hz"], each["lost_points"]) for each in found]
    assert measured == [("a", 0.2, 10, 1), ("b", 0.05, 20, 0)]


def test_finding_nothing_is_explained(tmp_path):
    target = "--data", tmp_path, "--broker", "none"
    (corner := tmp_path / "corner.csv").write_text("t,x,y\n0,0,1\n0.3,0,0\n0.6,1,0\n")
    (still := tmp_path / "still.csv").write_text("t,x,y\n0,0,0\n0.1,0,0\n0.2,0,0\n")
    results("teach", "--label", "corner", corner, *target)
    done = run("recognize", still, *target)
    assert (done.returncode, done.stdout) == (0, "")
    assert "3 points in 0.2 s, 10 a second" in done.stderr
    assert "nearest miss" in done.stderr.lower()
