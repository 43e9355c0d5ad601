"""A service that loses a stream's state tells the next one, which would otherwise hold that stream for ever."""

import pytest

from kinestream.paths.samples import SHAPES
from kinestream.stage import Options
from kinestream.stages.encoder.stage import Encoder
from kinestream.stages.tracker.stage import Tracker
from kinestream_schemas.limits import STREAM_EXPIRY_S
from kinestream_schemas.topics import TRAJECTORIES
from tests.support.props import waved
from tests.support.rig import Rig


@pytest.mark.parametrize("crash", ["on a frame", "at silence", "of the process"])
def test_the_encoder_forgets_the_stream_of_a_tracker_that_crashed(crash, engine, monkeypatch):
    tracker, encoder = Rig(Tracker(engine.library, Options())), Rig(Encoder(engine.library, Options()))
    *frames, last = list(waved(SHAPES["star"]).messages(end=False))[:45]
    outgoing = [record for frame in frames for record in tracker.feed(frame.image, headers=frame.headers())]
    assert outgoing

    monkeypatch.setattr(Tracker, "picture" if crash == "on a frame" else "flush", lambda *_: 1 / 0)
    if crash == "on a frame":
        outgoing += tracker.feed(last.image, headers=last.headers())
    elif crash == "of the process":
        outgoing += tracker.processor.skip_poison_pill(tracker.partition, tracker.record(last.image))
    else:
        outgoing += tracker.processor.punctuate(tracker.partition, tracker.now + 60)
    for record in outgoing:
        if record.topic is TRAJECTORIES:
            encoder.feed(record.value, record.key, record.headers)

    assert list(encoder.partition.streams) == ["s:object"]
    for wait in (1, 2):
        encoder.processor.punctuate(encoder.partition, encoder.now + wait * (STREAM_EXPIRY_S + 1))
    assert encoder.partition.streams == {}
