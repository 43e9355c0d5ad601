from kinestream.library.library import Library
from kinestream.stage import Options
from kinestream.stages.detector.stage import Detector
from tests.support.footage import labels
from tests.support.props import SHOW
from tests.support.snapshots import resumed_and_uninterrupted, stored_state


def test_a_snapshot_of_version_1():
    state = stored_state("detector", "object-snapshots.json")
    assert (state.debouncer.confirmed.color, state.gate.recent[-1].offset) == ("white", 39)


def test_an_object_that_version_1_had_not_yet_confirmed_is_published_with_its_first_time():
    resumed, uninterrupted = resumed_and_uninterrupted(Detector(Library(), Options(saliency="contrast")), SHOW)
    assert labels(resumed) == ["red circle", "red triangle", "red triangle"]
    assert [(e.id, e.start, e.end) for e in resumed] == [(e.id, e.start, e.end) for e in uninterrupted]
    assert len(resumed[0].hull) > 8
