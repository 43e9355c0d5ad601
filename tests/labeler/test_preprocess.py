from hypothesis import given
from hypothesis import strategies as st

from kinestream import StreamSettings, Trajectory
from kinestream.paths.preprocess import PreprocessState, joined, preprocess

STEPS_S = st.sampled_from(12 * [0.1] + [0.0, -0.1, -1.0, 3.0])
COORDINATES = st.sampled_from(6 * [0.0, 0.5, 2.0] + [float("nan"), 1e16])
SETTINGS = st.builds(StreamSettings, y_down=st.booleans(), dead_zone=st.sampled_from([None, None, 0.6]))


@given(st.lists(st.tuples(STEPS_S, COORDINATES, COORDINATES), min_size=1, max_size=24), SETTINGS, st.integers(5, 9))
def test_points_that_are_screened_together_are_preprocessed_as_they_are_one_by_one(rows, settings, size):
    steps, x, y = zip(*rows, strict=True)
    path = Trajectory(t=[sum(steps[:count]) for count in range(len(rows))], x=x, y=y)

    def preprocessed(size):
        state = PreprocessState()
        return joined(preprocess(state, points, settings) for points in path.messages(size, end=False)), state

    assert preprocessed(size) == preprocessed(1)
