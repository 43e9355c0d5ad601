"""Objects, waved gestures and facts through the commands."""

from kinestream.paths.samples import SHAPES
from tests.support.commands import complaint, results, run
from tests.support.footage import write_video
from tests.support.props import waved


def test_facts_are_added_recalled_listed_exported_and_forgotten(tmp_path):
    cup = {"object": "cup", "color": "white", "shape": "rectangle", "action": "drink"}
    assert results("fact", "cup", "--color", "white", "--shape", "rectangle", "--action", "drink")[0]["added"] == 1
    (tmp_path / "facts.csv").write_text("object,color,shape,action\ncup,white,rectangle,drink\nspoon,silver,,stir\n")
    done = run("fact", "--from-table", tmp_path / "facts.csv")
    assert ('"added": 1' in done.stdout, "recall the color 'silver'" in done.stderr) == (True, True)
    assert results("recall", "--color", "white", "--shape", "rectangle") == [cup | {"score": 1}]
    results("library", "export", tmp_path / "all.json")
    results("fact", "cup", "--forget")
    assert results("recall", "--action", "drink") == []
    results("library", "import", tmp_path / "all.json")
    assert results("library", "list")[0] == {"kind": "fact"} | cup
    assert "--from-table" in complaint("fact", "facts.csv")


def test_a_gesture_is_taught_from_clips_and_recognized_in_another_with_its_object(tmp_path):
    files = [write_video(tmp_path / f"{seed}.mp4", waved(SHAPES["zigzag"], seed=seed)) for seed in range(3)]
    assert results("teach", "--kind", "gesture", "--label", "z", *files[1:])[0]["added"] == 2
    events = results("recognize", files[0], "--saliency", "contrast")
    assert [(e["stream"], e["label"]) for e in events] == [("0", "white rectangle"), ("0:object", "z")]
