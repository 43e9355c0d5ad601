from kinestream.stages.matcher.methods import METHODS
from tests.support.snapshots import stored_state


def test_a_snapshot_of_version_1():
    state = stored_state("matcher", "matcher.json")
    state.watch.restore(None, METHODS["fused"])
    assert [moment.ticket for moment in state.watch.moments][-2:] == [84, 86]
    over = state.spotter.advance(state.watch.moments, None, closing=True)
    assert [sighting.matches[0].label for sighting in over] == ["walk"]
