import numpy as np

from kinestream.library.library import Library
from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.tracker.stage import Tracker
from tests.support.props import waved
from tests.support.snapshots import resumed_and_uninterrupted, stored_state


def test_a_snapshot_of_version_1():
    state = stored_state("tracker", "object-snapshots.json")
    assert state.manager.history[-1] == (state.t, 39)
    assert 0.9 < state.manager.track.histogram().sum() < 1.1


def test_a_track_that_version_1_began_continues_along_the_same_path():
    resumed, uninterrupted = (
        [output.value for output in outputs]
        for outputs in resumed_and_uninterrupted(Tracker(Library(), Options()), waved(SHAPES["star"]))
    )
    assert [(points.t, points.end) for points in resumed] == [(points.t, points.end) for points in uninterrupted]
    assert len(resumed) > 30
    # The snapshot may have been made with another build of OpenCV, whose optical flow rounds differently.
    for points, expected in zip(resumed, uninterrupted, strict=True):
        np.testing.assert_allclose([points.x, points.y], [expected.x, expected.y], atol=0.005)
