import pytest

from kinestream import Engine, LabelSettings, StreamSettings, Trajectory
from kinestream.errors import InputError
from kinestream.library.library import Library
from kinestream_schemas.limits import MAX_LABELS, MAX_VARIANTS


def square(size):
    return Trajectory(x=[0, size, size, 0, 0], y=[0, 0, 1, 1, 0])


def test_a_full_library_refuses_a_new_label_until_one_is_forgotten():
    engine = Engine()
    for number in range(MAX_LABELS):
        engine.teach(f"label {number}", square(1))
    for full in (engine, Engine(Library(engine.library.entries))):  # one that counted as it went, and one that did not
        with pytest.raises(InputError, match="1,000 labels"):
            full.teach("one more", square(1))
        full.teach("label 0", square(2))
        full.forget("label 0")
        full.teach("one more", square(1))
        assert len(full.library.examples) == MAX_LABELS


def test_versions_are_counted_by_a_label_s_latest_settings():
    engine, free = Engine(), LabelSettings(any_rotation=True, any_mirror=True, any_start=True)
    engine.teach("square", square(1))
    engine.set_label("square", free)
    starts, images, turns = free.variant_counts
    for size in range(2, MAX_VARIANTS // (starts * images * turns) + 1):
        engine.teach("square", square(size))
    with pytest.raises(InputError, match="versions"):
        engine.teach("square", square(0.5))
    engine.set_label("square", LabelSettings(any_rotation=False))
    assert engine.teach("square", square(0.5)) in engine.library.examples


def test_a_stream_s_settings_follow_each_change():
    engine = Engine()
    assert engine.library.settings_for("mouse").y_down is None
    engine.set_stream("m*", StreamSettings(y_down=True))
    engine.teach("square", square(1))
    assert engine.library.settings_for("mouse").y_down
    assert engine.library.with_change(engine.library.plan_remove("stream/m*")).settings_for("mouse").y_down is None
