from tests.support.snapshots import stored_state


def test_a_snapshot_of_version_1():
    state = stored_state("detector", "object-snapshots.json")
    assert (state.reports.standing.color, state.glances.recent[-1].ticket) == ("white", 39)
