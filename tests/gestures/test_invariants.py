import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinestream import Engine, Trajectory
from kinestream.errors import CannotFireWarning
from kinestream.paths.samples import SHAPES, perform
from kinestream.runtime.local_pipeline import LocalPipeline
from kinestream.runtime.snapshot_format import SnapshotCodec
from kinestream.runtime.streams import Stream
from kinestream.stage import Item, Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from tests.support.drawings import heard, lessons, performance, rng, stroke

seeds = st.integers(0, 10_000)


def seconds(speed, rate_hz):
    """A star of under 18 points cannot be told from noise."""
    return max(1.2 / speed, 18 / rate_hz)


@pytest.fixture(scope="module")
def stages(engine):
    return Encoder(engine.library, Options()), Classifier(engine.library, Options())


@given(st.floats(-3, 3), st.floats(-1e4, 1e4), st.floats(0, 2e9))
def test_unit_and_origin(engine, log_unit, origin, epoch):
    path, unit = performance(list(SHAPES)), 10**log_unit
    assert heard(engine, Trajectory(t=path.t + epoch, x=unit * path.x + origin, y=unit * path.y - origin)) == [*SHAPES]


@pytest.mark.parametrize("speed", [0.5, 1, 2])
@pytest.mark.parametrize("rate_hz", [15, 30, 60, 240, 1000])
def test_sample_rate_and_speed(engine, rate_hz, speed):
    random = rng(2)
    attempts = [stroke(shape, random, duration_s=seconds(speed, rate_hz), rate_hz=rate_hz) for shape in SHAPES.values()]
    assert heard(engine, perform(attempts, random, rate_hz=rate_hz)) == list(SHAPES)


@given(
    st.permutations(list(SHAPES)),
    st.floats(-3, 3),
    st.floats(-1e4, 1e4),
    st.integers(15, 240),
    st.floats(0.5, 2),
    st.integers(1, 500),
)
def test_all_of_them_at_once(stages, labels, log_unit, origin, rate_hz, speed, size):
    random, unit = rng(rate_hz), 10**log_unit
    attempts = [stroke(SHAPES[label], random, duration_s=seconds(speed, rate_hz), rate_hz=rate_hz) for label in labels]
    path, replay = perform(attempts, random, rate_hz=rate_hz), LocalPipeline(stages)
    path = path.replace(x=unit * path.x + origin, y=unit * path.y - origin)
    assert [event.label for points in path.messages(size) for event in replay.feed("s", points)] == labels


@settings(max_examples=3)
@given(st.permutations(lessons(SHAPES)))
def test_the_order_of_teaching(engine, shuffled):
    other, path = Engine(), performance(list(SHAPES))
    for lesson in shuffled:
        other.teach(*lesson)
    assert other.recognize(path) == engine.recognize(path)


@settings(max_examples=25)
@given(seeds, st.sampled_from([1, 2, 7, 32, 333]), st.booleans())
def test_message_size_and_snapshots_change_no_event(engine, stages, seed, size, through_snapshots):
    random = rng(seed)
    shapes = SHAPES | {"scribble": random.random((9, 2))}
    path = performance(random.permutation(list(shapes)), shapes, seed, rest_s=random.uniform(0.05, 1), jitter=0.004)
    path.x[random.integers(len(path), size=4)] = np.nan
    path.t[random.integers(len(path)) :] += random.choice([-9, 0, 0.4, 5])

    values = list(path.messages(size))
    for stage in stages:
        codec, stream, outputs = SnapshotCodec(stage), Stream(stage.state_type()), []
        for value in values:
            outputs += stage.process([Item("default", value, stream.state)])[0]
            stream = codec.load(codec.dump(stream)) if through_snapshots else stream
        values = outputs
    assert values
    assert values == engine.recognize(path)


@pytest.mark.parametrize("seed", range(6))
def test_a_late_sensor_that_was_taken_for_silent_changes_no_event(engine, stages, seed):
    (encoder, classifier), path = stages, performance(list(SHAPES), seed=seed)
    state, spikes = encoder.state_type(), []
    for part in (path[:220], path[220:480], path[480:]):  # cut early in the second gesture and the fourth
        spikes += encoder.process([Item("default", next(part.messages(end=False)), state)])[0]
        spikes += encoder.flush("default", state)
    state = classifier.state_type()
    outputs = classifier.process([Item("default", record, state) for record in spikes])
    assert [event for events in outputs for event in events] == engine.recognize(path)


@given(seeds, st.sampled_from([1, 32]))
def test_until_keeps_its_promise(stages, seed, size):
    encoder, promised, candidates = stages[0], -np.inf, 0
    state = encoder.state_type()
    batch = [Item("s", points, state) for points in performance(["star", "check"], seed=seed).messages(size)]
    for spikes in (spikes for outputs in encoder.process(batch) for spikes in outputs):
        assert all(candidate.end >= promised for candidate in spikes.candidates)
        promised, candidates = spikes.until, candidates + len(spikes.candidates)
    assert candidates


def test_a_stream_s_state_does_not_grow_with_its_age(stages):
    encoder = stages[0]
    state, sizes = encoder.state_type(), []
    for points in performance(list(SHAPES) * 10).messages(100, end=False):
        encoder.process([Item("s", points, state)])
        sizes.append(8 * len(state.buffer.rows))
    assert max(sizes) <= max(sizes[:10]) < 20_000


@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(), st.floats(), st.integers(0, 2)), max_size=60))
def test_any_numbers_give_finite_scores(engine, rows):
    steps, x, y, strokes = np.array(rows).reshape(-1, 4).T
    path = Trajectory(t=np.cumsum(steps**5 / 50), x=x, y=y, stroke=strokes)
    with warnings.catch_warnings(action="ignore", category=CannotFireWarning):
        found = [*engine.classify(path), *engine.recognize(path)]
    assert all(0 <= each.score <= 1 for each in found)
    assert len(engine.label(path)) == len(path)


@given(st.integers(1, 300))
def test_a_stream_that_falls_silent_is_kept_small_and_goes_on_unchanged(stages, cut):
    encoder, codec, path = stages[0], SnapshotCodec(stages[0]), performance(["star", "check"])
    steady, silent = encoder.state_type(), encoder.state_type()
    for state in (steady, silent):
        encoder.read(Item("s", next(path[:cut].messages(end=False)), state))
    encoder.flush("s", silent)
    assert 8 * len(silent.buffer.rows) + len(silent.buffer.compressed) <= max(0.6 * 8 * len(steady.buffer.rows), 2048)
    restored = codec.load(codec.dump(Stream(silent))).state
    rest = next(path[cut:].messages())
    assert encoder.read(Item("s", rest, restored)) == encoder.read(Item("s", rest, steady))
