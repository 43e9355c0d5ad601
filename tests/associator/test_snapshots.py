from kinestream import Engine, Recognition
from kinestream.stage import Item, Options
from kinestream.stages.associator.stage import Associator
from tests.support.snapshots import stream_of_version_1


def test_a_stream_of_version_1_carries_on():
    engine = Engine()
    engine.add_fact("cup", action="drink")
    stage = Associator(engine.library, Options())
    event = Recognition(id="next", stream="s", kind="gesture", label="drink", score=1, start=0, end=1, library="")
    (association,) = stage.read(Item("s", event, stream_of_version_1(stage).state))
    assert [found.object for found in association.recalled] == ["cup"]
