from math import inf

from tests.support.snapshots import stored_state


def test_snapshots_of_version_1():
    labeler, encoder, classifier = (stored_state(s, "snapshots.json") for s in ("labeler", "encoder", "classifier"))
    assert labeler.position == encoder.cursor.position == (1, 0)
    assert encoder.trail.rows[-5:].tolist() == [1.15, 0, 1, 1, 0]
    assert [event.label for event in classifier.nms.release(inf)] == ["corner"]
