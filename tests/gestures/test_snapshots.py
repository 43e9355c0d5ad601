"""Snapshots that earlier releases stored. Never regenerate these files.

Those in snapshots/version-1 were taken by release 0.4.0, while it read `PATH` with the library of `cooling_engine`.
"""

from math import inf
from pathlib import Path

import pytest

from kinestream import LabelSettings
from kinestream.paths.samples import SHAPES
from kinestream.stage import Item, Options
from kinestream.stages.classifier.stage import Classifier
from kinestream.stages.encoder.stage import Encoder
from kinestream.stages.labeler.stage import Labeler
from tests.support.drawings import performance, taught
from tests.support.snapshots import stored_state

VERSION_1 = Path(__file__).parents[1] / "snapshots" / "version-1"
PATH = performance(["check", "star", "check", "zigzag"])
AFTER_STAR = 268  # Where the classifier's was taken: the star is being held, and the check is cooling down.
IN_ZIGZAG = 490  # Where the encoder's and the labeler's were taken. The encoder's rows are compressed.


@pytest.fixture(scope="module")
def cooling_engine():
    engine = taught(SHAPES)
    engine.set_label("check", LabelSettings(cool_down=60))
    return engine


def outputs(stage, values, state):
    return [output for value in values for output in stage.read(Item("default", value, state))]


def restored(stage):
    return stored_state(stage.name, VERSION_1 / f"{stage.name}.json")


def test_the_earliest_snapshots_of_version_1():
    labeler, encoder, classifier = (stored_state(s, "snapshots.json") for s in ("labeler", "encoder", "classifier"))
    assert labeler.position == encoder.preprocess.position == (1, 0)
    assert encoder.buffer.rows[-5:].tolist() == [1.15, 0, 1, 1, 0]
    assert [event.label for event in classifier.nms.release(inf)] == ["corner"]


def test_the_encoder_finishes_a_gesture_that_version_1_began(cooling_engine):
    encoder, classifier = (stage(cooling_engine.library, Options()) for stage in (Encoder, Classifier))
    state = restored(encoder)
    assert state.buffer.compressed
    spikes = outputs(encoder, PATH[IN_ZIGZAG:].messages(1), state)
    (event,) = outputs(classifier, spikes, classifier.state_type())
    assert event.label == "zigzag"
    assert event.start < PATH.t[IN_ZIGZAG] < event.end
    assert event == cooling_engine.recognize(PATH)[-1]


def test_the_classifier_publishes_what_version_1_held_and_keeps_its_cool_down(cooling_engine):
    encoder, classifier = (stage(cooling_engine.library, Options()) for stage in (Encoder, Classifier))
    outputs(encoder, PATH[:AFTER_STAR].messages(1, end=False), encoder_state := encoder.state_type())
    spikes = outputs(encoder, PATH[AFTER_STAR:].messages(1), encoder_state)
    star, zigzag = outputs(classifier, spikes, restored(classifier))
    assert (star.label, star.id, star.library) == ("star", "f52939052408a339720aa743cf1e0c57", "80d5e3278fccceb1")
    assert (star.score, star.runner_up, star.nearest_example) == (1.0, "circle", "bdcaf274744ad621")
    assert zigzag == cooling_engine.recognize(PATH)[-1]


def test_the_labeler_continues_a_path_that_version_1_began(cooling_engine):
    labeler = Labeler(cooling_engine.library, Options())
    (movements,) = outputs(labeler, PATH[IN_ZIGZAG:].messages(), restored(labeler))
    assert movements.labels == cooling_engine.label(PATH)[IN_ZIGZAG:]
