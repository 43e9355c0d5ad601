from tests.support.snapshots import stored_state


def test_a_snapshot_of_version_1():
    state = stored_state("tracker", "object-snapshots.json")
    assert state.pursuit.recent[-1] == (state.t, 39)
    assert 0.9 < state.pursuit.hold.palette().sum() < 1.1
